// `optfleet log`: its subcommands, and what they share.
#ifndef CLI_LOG_LOG_H
#define CLI_LOG_LOG_H

#include "cli/cli.h"
#include "logger/record/replay.h"

// One command on one log, with a fleet that starts only if a replay needs it. Must not move.
typedef struct {
    client_t client;
    flag_t fleet_flags[8];
    argv_t operands;
    reader_t *reader;
    replay_t replay;
} visit_t;

void visit_init(visit_t *visit, const char *command);

// Opens the one operand.
status_t visit_open(visit_t *visit, err_t *err);

// Prints the error, if `status` is one, and releases everything. Returns the exit status.
int visit_finish(visit_t *visit, status_t status, const err_t *err);

// For each program, the earliest of the rows with the fewest instructions, or else its start. Each
// gives the four members of a spot_t, and then `instructions` and `episode_id`.
extern const char LOG_BEST_QUERY[];

spot_t log_read_spot(sqlite3_stmt *query);

int log_export_command(int argc, char **argv);
int log_info_command(int argc, char **argv);
int log_tail_command(int argc, char **argv);
int log_verify_command(int argc, char **argv);

#endif
