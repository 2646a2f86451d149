// What the commands that use a fleet share: their flags, Ctrl-C, programs, and how they end.
#ifndef CLI_CLI_H
#define CLI_CLI_H

#include "cli/outputs.h"
#include "common/os/flags.h"

#include <optfleet.h>

// Must not move after cli_init().
typedef struct {
    const char *command; // "eval"
    optfleet_options_t options;
    uint64_t cache_mb;
    argv_t cflags;
    flag_t fleet_flags[12];
    flag_t source_flags[4];
    outputs_t outputs;
    int stops_handled; // a Ctrl-C past these interrupts the library
    optfleet_t *fleet;
} cli_t;

void cli_init(cli_t *cli, const char *command);

// One of `fleet_flags`, for a command that does not take them all.
flag_t cli_flag(const cli_t *cli, const char *name);

// Connects, or starts a private fleet.
status_t cli_open(cli_t *cli, err_t *err);

// How to read `paths`. The caller frees its `inputs`.
optfleet_source_options_t cli_sources(cli_t *cli, char *const *paths, size_t count);

// Compiles and links `paths`, loads them, and prints any notice. Fails if an output is a header.
status_t cli_load(cli_t *cli, char *const *paths, size_t count, optfleet_program_t **program,
                  err_t *err);

// Writes the state as text if `path` ends in .ll, and otherwise as bitcode.
status_t cli_save(optfleet_env_t *env, const char *path, err_t *err);

// Prints the error, if `status` is one. Returns the exit status that it calls for.
int cli_report_error(const cli_t *cli, status_t status, const err_t *err);

// Completes the log, whatever `exit_status` is, and closes the fleet. Returns the exit status.
int cli_finish(cli_t *cli, int exit_status);

#endif
