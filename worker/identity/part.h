// A tape without its addresses. Each is replaced by the order in which it first appears, so the
// digest follows from content alone, and holds for as long as the tape stays the same.
#ifndef WORKER_IDENTITY_PART_H
#define WORKER_IDENTITY_PART_H

#include "common/base/digest.h"
#include "worker/identity/tape.h"

typedef struct {
    digest_t digest;
    bool unhashable;
    size_t count;
    word_t outside[]; // what it refers to and does not define, in that order
} part_t;

// Overwrites the tape's words. The result is released with free().
part_t *part_of(tape_t *tape);

#endif
