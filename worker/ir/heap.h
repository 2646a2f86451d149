// A heap at a fixed address, which can be copied out and back in.
//
// Memory comes in pages of 4 KiB. A page holds blocks of one size, or is part of one large block.
// Where a block lies follows from the calls since heap_clear(), and from nothing else. A copy holds
// only the pages in use, so what a pass needed for a moment does not weigh on it.
#ifndef WORKER_IR_HEAP_H
#define WORKER_IR_HEAP_H

#include "common/base/random.h"

#include <stdbool.h>
#include <stddef.h>

enum { HEAP_PAGE_BYTES = 4096, HEAP_ALIGNMENT = 16, HEAP_SIZE_CLASSES = 38 };
#define HEAP_MOST_BYTES ((size_t)1 << 34)

typedef struct {
    char *base;
    size_t mapped_bytes;
    struct heap_page *pages;
    uint64_t *taken;  // a bit for each page
    random_t shuffle; // unless its state is 0, blocks are handed out in a random order
    struct {
        uint32_t end;                        // no page from here on is taken
        uint32_t lowest_free;                // nor any before this one free
        uint32_t partial[HEAP_SIZE_CLASSES]; // the first page with a free block, or 0
    } index;
} heap_t;

// Opens an empty heap, or moves one and leaves its blocks behind for good. Returns false if `base`
// is in use.
bool heap_open(heap_t *heap, char *base);

// Frees every block at once.
void heap_clear(heap_t *heap);

void *heap_allocate(heap_t *heap, size_t bytes);
void heap_free(heap_t *heap, void *block);
size_t heap_block_bytes(const heap_t *heap, const void *block);
bool heap_is_empty(const heap_t *heap);

// Writes heap_copy_bytes() to `copy`, and returns their end.
size_t heap_copy_bytes(heap_t *heap);
char *heap_save(const heap_t *heap, char *copy);

// Replaces the content by that of a copy of the same heap, and returns the copy's end.
const char *heap_restore(heap_t *heap, const char *copy);

#endif
