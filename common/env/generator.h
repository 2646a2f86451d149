// A source that asks a worker to generate its IR: the mark, a generator's name, a space and a seed.
// It is neither bitcode nor valid text IR, so a worker that does not know it refuses it.
#ifndef COMMON_ENV_GENERATOR_H
#define COMMON_ENV_GENERATOR_H

#include "common/base/memory.h"

#include <stdint.h>

#define GENERATOR_MARK "optfleet-generate "
// After Csmith's name, asks for the standard compile. Without it, that is CompilerGym's, at -O1.
#define GENERATOR_AT_O2 "-O2"
#define GENERATOR_LAST_SEED (UINT32_MAX - 1)

static inline bool generator_read_seed(slice_t digits, uint32_t *seed) {
    uint64_t number = 0;
    for (size_t i = 0; i < digits.size; i++) {
        number = number * 10 + (uint64_t)(digits.data[i] - '0');
        if (digits.data[i] < '0' || digits.data[i] > '9' || number > GENERATOR_LAST_SEED) {
            return false;
        }
    }
    *seed = (uint32_t)number;
    return digits.size > 0;
}

#endif
