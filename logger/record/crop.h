// Rows that are ready to be inserted, so that one thread can make them and another store them.
#ifndef LOGGER_RECORD_CROP_H
#define LOGGER_RECORD_CROP_H

#include "logger/statement.h"

typedef enum { CROP_SPACE, CROP_RECORDED, CROP_STATE, CROP_OBSERVATION, CROP_KINDS } crop_kind_t;

// How far a log has been gone through: the ids of a step and an episode.
typedef struct {
    uint64_t cursor;
    uint64_t episode;
} mark_t;

// All zeroes is an empty crop.
typedef struct {
    arena_t arena;
    ARRAY_OF(struct grain) grains;
    size_t capacity;
    mark_t mark; // that is reached once it is stored
} crop_t;

// Copies the cells, which are those of the kind's statement in crop.c. A state's ends with `real`.
void crop_add(crop_t *crop, crop_kind_t kind, const value_t *cells, size_t count, double real);

// Inside a transaction. A row that is there already stays as it is.
status_t crop_store(const crop_t *crop, database_t *database, err_t *err);

void crop_release(crop_t *crop);

// zlib's format. Each appends to `out`; expanding fails on other data, and past 1 GiB.
void crop_compress(slice_t data, buffer_t *out);
bool crop_expand(slice_t compressed, buffer_t *out);

#endif
