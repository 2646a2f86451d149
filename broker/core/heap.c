#include "broker/core/heap.h"

#include "common/base/memory.h"

static void put(heap_t *heap, heap_node_t *node, size_t position) {
    heap->nodes[position] = node;
    node->position = position;
}

// Finds the node's place, starting from a gap at `position`.
static void settle(heap_t *heap, heap_node_t *node, size_t position) {
    while (position > 1 && heap->nodes[position / 2]->key > node->key) {
        put(heap, heap->nodes[position / 2], position);
        position /= 2;
    }
    for (size_t child = 2 * position; child <= heap->count; child = 2 * position) {
        if (child < heap->count && heap->nodes[child + 1]->key < heap->nodes[child]->key) {
            child++;
        }
        if (heap->nodes[child]->key >= node->key) {
            break;
        }
        put(heap, heap->nodes[child], position);
        position = child;
    }
    put(heap, node, position);
}

void heap_set(heap_t *heap, heap_node_t *node, int64_t key) {
    if (!node->position) {
        node->position = ++heap->count;
        heap->nodes = memory_grow(heap->nodes, &heap->capacity, heap->count + 1, sizeof(void *));
    }
    node->key = key;
    settle(heap, node, node->position);
}

void heap_remove(heap_t *heap, heap_node_t *node) {
    if (!node->position) {
        return;
    }
    heap_node_t *last = heap->nodes[heap->count--];
    if (last != node) {
        settle(heap, last, node->position);
    }
    node->position = 0;
}

heap_node_t *heap_top(const heap_t *heap) {
    return heap->count > 0 ? heap->nodes[1] : NULL;
}

void heap_release(heap_t *heap) {
    free(heap->nodes);
    *heap = (heap_t){0};
}
