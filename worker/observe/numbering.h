// A map from addresses to numbers. A graph looks up every operand, which table_t would make the
// larger part of its cost.
#ifndef WORKER_OBSERVE_NUMBERING_H
#define WORKER_OBSERVE_NUMBERING_H

#include <stddef.h>
#include <stdint.h>

enum { UNNUMBERED = -1 };

// All zeroes is an empty one.
typedef struct {
    struct numbered *slots;
    size_t count;
    size_t capacity;
} numbering_t;

// The number of `key`, or UNNUMBERED for the caller to replace. Valid until the next call.
int32_t *numbering_at(numbering_t *numbering, const void *key);

void numbering_release(numbering_t *numbering);

#endif
