// Goes through a log, and has a fleet compute the observations to record, once for each distinct
// state.
#ifndef LOGGER_RECORD_BACKFILL_H
#define LOGGER_RECORD_BACKFILL_H

#include "log/record_spec.h"
#include "logger/record/compilergym_tables.h"

// The caller fills in the first four members, and ends with backfill_release().
typedef struct {
    const record_spec_t *spec;
    fetcher_t *fetcher; // on the log
    reader_t *target;   // on the file that the batches go to, which may be the log
    bool uses_vectors;  // a value that a row has in Vectors is not computed
    compilergym_tables_t *tables;
    uint64_t missing; // states that have no row in Observations, since it could not be computed
    err_t last_failure;
} backfill_t;

// Makes the batch for a stretch of the log after `from` and up to `end`, which is done once the
// batch's offset equals `end`. The caller stores each batch before it asks for the next.
status_t backfill_next(backfill_t *backfill, log_offset_t from, log_offset_t end,
                       row_batch_t *batch, err_t *err);

void backfill_release(backfill_t *backfill);

// The end of the log.
log_offset_t backfill_end(reader_t *reader);

static inline bool log_offset_covers(log_offset_t reached, log_offset_t goal) {
    return reached.cursor >= goal.cursor && reached.episode >= goal.episode;
}

// Queries that give a `value` and a `message`, or no row: from Recorded, and from Vectors.
sqlite3_stmt *backfill_find(reader_t *reader, const digest_t *state, const recorded_space_t *space);
sqlite3_stmt *backfill_find_vector(reader_t *reader, uint64_t vector,
                                   const recorded_space_t *space);

#endif
