// The actions that lead to a place in a log, through parents and prefixes.
#ifndef LOGGER_READ_WAY_H
#define LOGGER_READ_WAY_H

#include "common/wire/message.h"
#include "logger/read/reader.h"

// An episode (a row of Episodes) after `steps` steps. Without an episode, a program's start.
typedef struct {
    uint64_t program;
    uint64_t episode;
    uint64_t steps;
    digest_t state; // there; all zeroes if the caller does not know it
} spot_t;

typedef struct {
    slice_t benchmark;
    step_t start;
    step_t end;
    ARRAY_OF(move_t) moves; // those that passed, with or without effect
} way_t;

// The way lives in `arena`. Fails with OPTFLEET_FAILED if the log lacks part of it.
status_t way_read(reader_t *reader, spot_t spot, arena_t *arena, way_t *way, err_t *err);

// Drops the moves that changed nothing.
void way_shorten(way_t *way);

// Sets an item's sources, in `arena`.
status_t way_read_sources(reader_t *reader, uint64_t program, arena_t *arena, item_t *item,
                          err_t *err);

#endif
