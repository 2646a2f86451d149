// The actions that lead to a place in a log, through parents and prefixes.
#ifndef LOG_ACTION_PATH_H
#define LOG_ACTION_PATH_H

#include "common/wire/message.h"
#include "log/reader.h"

// An episode (a row of Episodes) after `steps` steps. Without an episode, a program's start.
typedef struct {
    uint64_t program;
    uint64_t episode;
    uint64_t steps;
    digest_t state; // there; all zeroes if the caller does not know it
} state_ref_t;

// From the first four columns of a row.
state_ref_t state_ref_read(sqlite3_stmt *query);

typedef struct {
    slice_t benchmark;
    step_t start;
    step_t end;
    ARRAY_OF(move_t) moves; // those that passed, with or without effect
} action_path_t;

// The path lives in `arena`. Fails with OPTFLEET_FAILED if the log lacks part of it.
status_t action_path_read(reader_t *reader, state_ref_t ref, arena_t *arena, action_path_t *path,
                          err_t *err);

// Drops the moves that changed nothing.
void action_path_shorten(action_path_t *path);

// Sets an item's sources, in `arena`.
status_t action_path_read_sources(reader_t *reader, uint64_t program, arena_t *arena, item_t *item,
                                  err_t *err);

#endif
