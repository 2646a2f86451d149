#include "common/base/memory.h"

#include <stdalign.h>
#include <stdarg.h>
#include <stdio.h>

enum { ARENA_BLOCK_BYTES = 4000 };

struct arena_block {
    struct arena_block *next;
    size_t used;
    size_t capacity;
    alignas(max_align_t) char data[];
};

void *memory_check(void *allocated) {
    if (!allocated) {
        (void)fputs("optfleet: out of memory\n", stderr);
        abort();
    }
    return allocated;
}

void *memory_new(size_t count, size_t element_bytes) {
    return memory_check(calloc(count ? count : 1, element_bytes));
}

void *memory_grow(void *array, size_t *capacity, size_t count, size_t element_bytes) {
    if (array && count <= *capacity) {
        return array;
    }
    size_t doubled = *capacity < 8 ? 16 : *capacity * 2;
    *capacity = count > doubled ? count : doubled;
    return memory_check(reallocarray(array, *capacity, element_bytes));
}

char *text_copy(slice_t slice) {
    char *copy = memory_new(slice.size + 1, 1);
    if (slice.size > 0) {
        memcpy(copy, slice.data, slice.size);
    }
    return copy;
}

char *text_vformat(const char *format, va_list arguments) {
    char *text = NULL;
    return memory_check(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *text_format(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *text = text_vformat(format, arguments);
    va_end(arguments);
    return text;
}

void buffer_append(buffer_t *buffer, const void *data, size_t size) {
    buffer->data = memory_grow(buffer->data, &buffer->capacity, buffer->size + size + 1, 1);
    if (size > 0) {
        memcpy(buffer->data + buffer->size, data, size);
    }
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
}

void buffer_append_text(buffer_t *buffer, const char *text) {
    buffer_append(buffer, text, strlen(text));
}

void buffer_print(buffer_t *buffer, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    SCOPED_TEXT text = text_vformat(format, arguments);
    va_end(arguments);
    buffer_append_text(buffer, text);
}

void buffer_release(buffer_t *buffer) {
    free(buffer->data);
    *buffer = (buffer_t){0};
}

void *arena_new(arena_t *arena, size_t count, size_t element_bytes) {
    size_t size = (count * element_bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    struct arena_block *block = arena->blocks;
    if (!block || block->capacity - block->used < size) {
        size_t capacity = size > ARENA_BLOCK_BYTES ? size : ARENA_BLOCK_BYTES;
        block = memory_check(malloc(sizeof *block + capacity));
        *block = (struct arena_block){.next = arena->blocks, .capacity = capacity};
        arena->blocks = block;
    }
    char *room = block->data + block->used;
    block->used += size;
    memset(room, 0, size);
    return room;
}

slice_t arena_copy(arena_t *arena, slice_t slice) {
    char *copy = arena_new(arena, slice.size + 1, 1);
    if (slice.size > 0) {
        memcpy(copy, slice.data, slice.size);
    }
    return (slice_t){copy, slice.size};
}

size_t arena_bytes(const arena_t *arena) {
    size_t bytes = 0;
    for (const struct arena_block *block = arena->blocks; block; block = block->next) {
        bytes += sizeof *block + block->capacity;
    }
    return bytes;
}

void arena_release(arena_t *arena) {
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
}
