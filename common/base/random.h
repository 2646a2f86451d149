// A small seeded generator (SplitMix64) for searches, benchmarks and tests. Not for secrets.
#ifndef COMMON_BASE_RANDOM_H
#define COMMON_BASE_RANDOM_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint64_t state;
} random_t;

static inline uint64_t random_next(random_t *random) {
    uint64_t mixed = random->state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31);
}

// In [0, 1).
static inline double random_unit(random_t *random) {
    return (double)(random_next(random) >> 11) * 0x1p-53;
}

// In [0, bound), or 0 if `bound` is 0.
static inline size_t random_below(random_t *random, size_t bound) {
    return (size_t)(random_unit(random) * (double)bound);
}

#endif
