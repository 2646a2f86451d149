// An intrusive binary heap with the least key on top, whose members can change their keys.
// All zeroes is an empty heap, and a member that is in none.
#ifndef BROKER_CORE_HEAP_H
#define BROKER_CORE_HEAP_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    int64_t key;
    size_t position; // from 1
} heap_node_t;

// The struct that holds `node` as its `member`.
#define HEAP_OWNER(node, type, member) ((type *)heap_step_back((node), offsetof(type, member)))

static inline void *heap_step_back(heap_node_t *node, size_t bytes) {
    return (char *)node - bytes;
}

typedef struct {
    heap_node_t **nodes;
    size_t count;
    size_t capacity;
} heap_t;

// Adds the node if it is not a member.
void heap_set(heap_t *heap, heap_node_t *node, int64_t key);

// Does nothing if it is not a member.
void heap_remove(heap_t *heap, heap_node_t *node);

// Null if the heap is empty.
heap_node_t *heap_top(const heap_t *heap);

void heap_release(heap_t *heap);

#endif
