// Goes through a log, and has a fleet compute what is wished for, once for each distinct state.
#ifndef LOGGER_RECORD_HARVEST_H
#define LOGGER_RECORD_HARVEST_H

#include "logger/record/gym.h"
#include "logger/record/wish.h"

// The caller fills in the first four members, and ends with harvest_release().
typedef struct {
    const wish_t *wish;
    replay_t *replay;  // on the log
    reader_t *target;  // on the file that the crops go to, which may be the log
    bool uses_vectors; // a value that a row has in Vectors is not computed
    gym_t *gym;
    uint64_t losses; // states that have no row in Observations, since it could not be computed
    err_t last_loss;
} harvest_t;

// Makes the crop for a stretch of the log after `from` and up to `end`, which is done once the
// crop's mark equals `end`. The caller stores each crop before it asks for the next.
status_t harvest_next(harvest_t *harvest, mark_t from, mark_t end, crop_t *crop, err_t *err);

void harvest_release(harvest_t *harvest);

// The end of the log.
mark_t harvest_end(reader_t *reader);

static inline bool mark_covers(mark_t reached, mark_t goal) {
    return reached.cursor >= goal.cursor && reached.episode >= goal.episode;
}

// Queries that give a `value` and a `message`, or no row: from Recorded, and from Vectors.
sqlite3_stmt *harvest_find(reader_t *reader, const digest_t *state, const wanted_t *space);
sqlite3_stmt *harvest_find_vector(reader_t *reader, uint64_t vector, const wanted_t *space);

#endif
