// What every measurement works with: the settings, one program, and a private fleet at a time.
#ifndef CLI_BENCH_RIG_H
#define CLI_BENCH_RIG_H

#include "cli/bench/sheet.h"
#include "cli/bench/workload.h"
#include "cli/client.h"

enum { RIG_MOST_RUNS = 99 };

typedef struct {
    client_t client;
    optfleet_env_options_t options;
    workload_t workload;
    uint64_t repeats;
    uint64_t runs;
    argv_t spaces;

    // Of the program in hand.
    optfleet_source_t *source;
    cJSON *sheet;

    // Of the fleet that is open.
    bool cached;
    int64_t opened_ns; // when it began to start
    optfleet_program_t *program;
    optfleet_env_t *env;
} rig_t;

typedef status_t (*rig_task_t)(rig_t *rig, err_t *err);

// Reads or compiles a program, and starts its sheet. One that cannot be loaded gets the key
// "skipped", and is no error. Whatever it returns, rig_drop() must follow.
status_t rig_take(rig_t *rig, char *path, err_t *err);
void rig_drop(rig_t *rig);

// Starts a fleet, resets `env` to the program, calls `task`, and ends the fleet.
status_t rig_with_fleet(rig_t *rig, bool cached, rig_task_t task, err_t *err);

// True for a failure that is the program's, which is counted, and not the fleet's or the user's.
bool rig_blames_program(status_t status);

#endif
