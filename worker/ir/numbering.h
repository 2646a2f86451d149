// A map from addresses to numbers. Graphs and ids look up every operand, which table_t would make
// the larger part of their cost.
#ifndef WORKER_IR_NUMBERING_H
#define WORKER_IR_NUMBERING_H

#include <stddef.h>
#include <stdint.h>

enum { UNNUMBERED = -1 };

typedef struct {
    const void *key;
    int32_t number;
} numbered_t;

// All zeroes is an empty one.
typedef struct {
    numbered_t *slots;
    size_t count;
    size_t capacity;
} numbering_t;

// Makes room for `count` keys in all.
void numbering_reserve(numbering_t *numbering, size_t count);
void numbering_release(numbering_t *numbering);

static inline numbered_t *numbering_slot(const numbering_t *numbering, const void *key) {
    size_t at = (size_t)((uint64_t)(uintptr_t)key * 0x9e3779b97f4a7c15U >> 32);
    for (;; at++) {
        numbered_t *slot = &numbering->slots[at & (numbering->capacity - 1)];
        if (slot->key == key || !slot->key) {
            return slot;
        }
    }
}

// The number of `key`, or UNNUMBERED for the caller to replace. Valid until the next call.
static inline int32_t *numbering_at(numbering_t *numbering, const void *key) {
    if (2 * numbering->count >= numbering->capacity) {
        numbering_reserve(numbering, 2 * numbering->count);
    }
    numbered_t *slot = numbering_slot(numbering, key);
    if (!slot->key) {
        *slot = (numbered_t){key, UNNUMBERED};
        numbering->count++;
    }
    return &slot->number;
}

#endif
