// Which states have a row in Vectors. An index in the file would be written at random places, and
// so slow down as the log grows. This one is in memory, and forgets all when it is full.
#ifndef LOGGER_SEEN_H
#define LOGGER_SEEN_H

#include "common/base/digest.h"
#include "logger/database.h"

// All zeroes is one that has not been loaded.
typedef struct {
    struct slot *slots;
    size_t capacity; // a power of 2
    size_t count;
} seen_t;

// Reads the latest vectors of the file, unless that has been done.
status_t seen_load(seen_t *seen, database_t *database, err_t *err);

// The row's id, or 0.
uint64_t seen_get(const seen_t *seen, const digest_t *state, uint64_t space);
void seen_put(seen_t *seen, const digest_t *state, uint64_t space, uint64_t id);

void seen_release(seen_t *seen);

#endif
