// What every measurement works with: the settings, one program, and a private fleet at a time.
#ifndef CLI_BENCH_BENCH_CONTEXT_H
#define CLI_BENCH_BENCH_CONTEXT_H

#include "cli/bench/bench_result.h"
#include "cli/bench/workload.h"
#include "cli/cli.h"

enum { BENCH_CONTEXT_MOST_RUNS = 99 };

typedef struct {
    cli_t cli;
    optfleet_env_options_t options;
    workload_t workload;
    uint64_t repeats;
    uint64_t runs;
    argv_t spaces;

    // Of the program in hand.
    optfleet_source_t *source;
    cJSON *result;

    // Of the fleet that is open.
    bool cached;
    int64_t opened_ns; // when it began to start
    optfleet_program_t *program;
    optfleet_env_t *env;
} bench_context_t;

typedef status_t (*bench_context_task_t)(bench_context_t *bench, err_t *err);

// Reads or compiles a program, and starts its result. One that cannot be loaded gets the key
// "skipped", and is no error. Whatever it returns, bench_context_drop() must follow.
status_t bench_context_take(bench_context_t *bench, char *path, err_t *err);
void bench_context_drop(bench_context_t *bench);

// Starts a fleet, resets `env` to the program, calls `task`, and ends the fleet.
status_t bench_context_with_fleet(bench_context_t *bench, bool cached, bench_context_task_t task,
                                  err_t *err);

// True for a failure that is the program's, which is counted, and not the fleet's or the user's.
bool bench_context_blames_program(status_t status);

#endif
