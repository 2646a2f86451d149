// `optfleet log`: its subcommands, and what they share.
#ifndef CLI_LOG_SESSION_H
#define CLI_LOG_SESSION_H

#include "cli/cli.h"
#include "logger/record/fetch.h"

// One command on one log, with a fleet that starts only if a replay needs it. Must not move.
typedef struct {
    cli_t cli;
    flag_t fleet_flags[8];
    argv_t operands;
    reader_t *reader;
    fetcher_t fetcher;
} log_session_t;

void log_session_init(log_session_t *session, const char *command);

// Opens the one operand.
status_t log_session_open(log_session_t *session, err_t *err);

// Prints the error, if `status` is one, and releases everything. Returns the exit status.
int log_session_finish(log_session_t *session, status_t status, const err_t *err);

int log_export_command(int argc, char **argv);
int log_info_command(int argc, char **argv);
int log_tail_command(int argc, char **argv);
int log_verify_command(int argc, char **argv);

#endif
