// Named arrays in one string of bytes: the value of Programl, ProgramlArrays and LexedIr.
//
// Each array is a name of 24 bytes, padded with NULs; the size of one element and of all of them,
// in 4 bytes each; and the elements. Numbers are signed and little-endian. Texts have an element
// size of 0, and each ends in a NUL.
#ifndef COMMON_ENV_ARRAYS_H
#define COMMON_ENV_ARRAYS_H

#include "common/base/memory.h"

#include <stdint.h>

enum { ARRAY_NAME_BYTES = 24 };

// All zeroes is an empty one.
typedef struct {
    int32_t *at;
    size_t count;
    size_t capacity;
} column_t;

typedef struct {
    slice_t name;
    size_t element_bytes;
    slice_t data;
} array_t;

static inline void column_add(column_t *column, int32_t number) {
    if (column->count == column->capacity) {
        column->at = memory_grow(column->at, &column->capacity, column->count + 1, sizeof number);
    }
    column->at[column->count++] = number;
}

void arrays_add(buffer_t *arrays, const char *name, size_t element_bytes, slice_t data);

// In elements of 1, 2 or 4 bytes, whichever is the least that fits. Also releases the column.
void arrays_add_column(buffer_t *arrays, const char *name, column_t *column);

// Takes the first array off `rest`. False at the end, or if it is malformed.
bool arrays_next(slice_t *rest, array_t *array);

// One that is absent is empty.
array_t arrays_find(slice_t arrays, const char *name);

// Of numbers.
size_t array_count(array_t array);

// 0 past the last.
int64_t array_number(array_t array, size_t index);

#endif
