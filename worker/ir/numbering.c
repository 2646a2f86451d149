#include "worker/ir/numbering.h"

#include "common/base/memory.h"

enum { LEAST_CAPACITY = 64 };

void numbering_reserve(numbering_t *numbering, size_t count) {
    numbering_t old = *numbering;
    size_t capacity = LEAST_CAPACITY;
    while (capacity <= 2 * count) {
        capacity *= 2;
    }
    if (capacity <= old.capacity) {
        return;
    }
    numbering->capacity = capacity;
    numbering->slots = memory_new(capacity, sizeof *numbering->slots);
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].key) {
            *numbering_slot(numbering, old.slots[i].key) = old.slots[i];
        }
    }
    free(old.slots);
}

void numbering_release(numbering_t *numbering) {
    free(numbering->slots);
    *numbering = (numbering_t){0};
}
