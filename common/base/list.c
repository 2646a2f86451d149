#include "common/base/list.h"

static void insert(list_t *list, node_t *node, node_t *previous, node_t *next) {
    *node = (node_t){.previous = previous, .next = next, .list = list};
    *(previous ? &previous->next : &list->first) = node;
    *(next ? &next->previous : &list->last) = node;
    list->count++;
}

void list_append(list_t *list, node_t *node) {
    list_remove(node);
    insert(list, node, list->last, NULL);
}

void list_prepend(list_t *list, node_t *node) {
    list_remove(node);
    insert(list, node, NULL, list->first);
}

void list_remove(node_t *node) {
    list_t *list = node->list;
    if (!list) {
        return;
    }
    *(node->previous ? &node->previous->next : &list->first) = node->next;
    *(node->next ? &node->next->previous : &list->last) = node->previous;
    list->count--;
    *node = (node_t){0};
}

node_t *list_pop(list_t *list) {
    node_t *node = list->first;
    if (node) {
        list_remove(node);
    }
    return node;
}
