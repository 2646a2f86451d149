#include "worker/observe/numbering.h"

#include "common/base/memory.h"

enum { FIRST_CAPACITY = 256 };

struct numbered {
    const void *key;
    int32_t number;
};

static struct numbered *find(const numbering_t *numbering, const void *key) {
    size_t at = (size_t)((uint64_t)(uintptr_t)key * 0x9e3779b97f4a7c15U >> 32);
    for (;; at++) {
        struct numbered *slot = &numbering->slots[at & (numbering->capacity - 1)];
        if (slot->key == key || !slot->key) {
            return slot;
        }
    }
}

static void grow(numbering_t *numbering) {
    numbering_t old = *numbering;
    numbering->capacity = old.capacity ? 4 * old.capacity : FIRST_CAPACITY;
    numbering->slots = memory_new(numbering->capacity, sizeof *numbering->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].key) {
            *find(numbering, old.slots[i].key) = old.slots[i];
        }
    }
    free(old.slots);
}

int32_t *numbering_at(numbering_t *numbering, const void *key) {
    if (2 * numbering->count >= numbering->capacity) {
        grow(numbering);
    }
    struct numbered *slot = find(numbering, key);
    if (!slot->key) {
        *slot = (struct numbered){key, UNNUMBERED};
        numbering->count++;
    }
    return &slot->number;
}

void numbering_release(numbering_t *numbering) {
    free(numbering->slots);
    *numbering = (numbering_t){0};
}
