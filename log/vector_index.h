// Which states have a row in Vectors. An index in the file would be written at random places, and
// so slow down as the log grows. This one is in memory, and forgets all when it is full.
#ifndef LOG_VECTOR_INDEX_H
#define LOG_VECTOR_INDEX_H

#include "common/base/digest.h"
#include "log/database.h"

// All zeroes is one that has not been loaded.
typedef struct {
    struct slot *slots;
    size_t capacity; // a power of 2
    size_t count;
} vector_index_t;

// Reads the latest vectors of the file, unless that has been done.
status_t vector_index_load(vector_index_t *index, database_t *database, err_t *err);

// The row's id, or 0.
uint64_t vector_index_get(const vector_index_t *index, const digest_t *state, uint64_t space);
void vector_index_put(vector_index_t *index, const digest_t *state, uint64_t space, uint64_t id);

void vector_index_release(vector_index_t *index);

#endif
