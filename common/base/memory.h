// Allocation that cannot fail, growable byte buffers, and arenas.
#ifndef COMMON_BASE_MEMORY_H
#define COMMON_BASE_MEMORY_H

#include "common/base/error.h"

#include <stdarg.h>
#include <stdlib.h>

#define MIB ((size_t)1 << 20)

// Aborts on null: the one place where exhaustion is handled.
void *memory_check(void *allocated) __attribute__((returns_nonnull));

// Zeroed room for `count` elements, to be released with free().
void *memory_new(size_t count, size_t element_bytes) __attribute__((returns_nonnull));

// Returns `array`, moved if need be, with room for `count` elements. New room is not zeroed.
void *memory_grow(void *array, size_t *capacity, size_t count, size_t element_bytes)
    __attribute__((returns_nonnull));

// Each returns a new NUL-terminated string that the caller frees.
char *text_copy(slice_t slice);
char *text_format(const char *format, ...) PRINTF_LIKE(1);
char *text_vformat(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

// All zeroes is an empty buffer. Once written to, its data is followed by a NUL.
typedef struct {
    char *data;
    size_t size;
    size_t capacity;
} buffer_t;

void buffer_append(buffer_t *buffer, const void *data, size_t size);
void buffer_append_text(buffer_t *buffer, const char *text);
void buffer_print(buffer_t *buffer, const char *format, ...) PRINTF_LIKE(2);
void buffer_release(buffer_t *buffer);

static inline slice_t buffer_slice(const buffer_t *buffer) {
    return (slice_t){buffer->data ? buffer->data : "", buffer->size};
}

// Many allocations that are released together. All zeroes is an empty arena.
typedef struct {
    struct arena_block *blocks;
} arena_t;

// Zeroed room for `count` elements.
void *arena_new(arena_t *arena, size_t count, size_t element_bytes)
    __attribute__((returns_nonnull));
slice_t arena_copy(arena_t *arena, slice_t slice);
size_t arena_bytes(const arena_t *arena);
void arena_release(arena_t *arena);

static inline void text_release(char **text) {
    free(*text);
}

// The types of local variables that are released when they go out of scope, on every path.
#define SCOPED_ARENA __attribute__((cleanup(arena_release))) arena_t
#define SCOPED_BUFFER __attribute__((cleanup(buffer_release))) buffer_t
#define SCOPED_TEXT __attribute__((cleanup(text_release))) char *

#endif
