// The log's compact form of a vector: a byte that gives a width of 1, 2, 4 or 8, then the values as
// little-endian signed integers of that many bytes.
#ifndef COMMON_ENV_VECTOR_H
#define COMMON_ENV_VECTOR_H

#include "common/base/memory.h"

#include <stdint.h>

// From 64-bit values, which need no alignment. The caller frees the result's data.
slice_t vector_pack(slice_t wide);

// 0 if `packed` is not such a vector.
size_t vector_length(slice_t packed);

int64_t vector_at(slice_t packed, size_t index);

#endif
