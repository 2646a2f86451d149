// Rows that are ready to be inserted, so that one thread can make them and another store them.
#ifndef LOG_ROW_BATCH_H
#define LOG_ROW_BATCH_H

#include "log/statement.h"

typedef enum {
    ROW_BATCH_SPACE,
    ROW_BATCH_RECORDED,
    ROW_BATCH_STATE,
    ROW_BATCH_OBSERVATION,
    ROW_BATCH_KINDS
} row_batch_kind_t;

// How far a log has been gone through: the ids of a step and an episode.
typedef struct {
    uint64_t cursor;
    uint64_t episode;
} log_offset_t;

// The offset of the recording `what`, whose row is added if there is none. With `moves` it sets the
// stored offset, and otherwise reads it.
status_t log_offset_keep(database_t *database, const char *what, log_offset_t *offset, bool moves,
                         err_t *err);

// All zeroes is an empty batch.
typedef struct {
    arena_t arena;
    ARRAY_OF(struct batch_row) rows;
    size_t capacity;
    log_offset_t offset; // that is reached once it is stored
} row_batch_t;

// Copies the cells, which are those of the kind's statement in row_batch.c. A state's ends with
// `real`.
void row_batch_add(row_batch_t *batch, row_batch_kind_t kind, const value_t *cells, size_t count,
                   double real);

// Inside a transaction. A row that is there already stays as it is.
status_t row_batch_store(const row_batch_t *batch, database_t *database, err_t *err);

void row_batch_release(row_batch_t *batch);

// zlib's format. Each appends to `out`; expanding fails on other data, and past 1 GiB.
void zlib_compress(slice_t data, buffer_t *out);
bool zlib_expand(slice_t compressed, buffer_t *out);

#endif
