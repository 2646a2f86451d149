// An intrusive doubly linked list. All zeroes is an empty list, and a node that is in none.
#ifndef COMMON_BASE_LIST_H
#define COMMON_BASE_LIST_H

#include <stddef.h>

typedef struct node {
    struct node *previous;
    struct node *next;
    struct list *list;
} node_t;

typedef struct list {
    node_t *first;
    node_t *last;
    size_t count;
} list_t;

static inline void *list_step_back(const void *node, size_t bytes) {
    return (char *)node - bytes;
}

// The struct that holds `node` as its `member`.
#define LIST_OWNER(node, type, member) ((type *)list_step_back((node), offsetof(type, member)))

// The body may remove the current node, and no other.
#define LIST_EACH(name, list)                                                                      \
    for (node_t * (name) = (list)->first, *name##_next = NULL;                                     \
         (name) && (name##_next = (name)->next, 1); (name) = name##_next)

// Each takes the node out of any list that it was in.
void list_append(list_t *list, node_t *node);
void list_prepend(list_t *list, node_t *node);
void list_remove(node_t *node);

// Removes and returns the first node, or null.
node_t *list_pop(list_t *list);

#endif
