// Keeps a set of integers in a B-tree through random insertions and removals, checking each answer
// against a flat array, and verifies the order, fill and depth of the nodes after every phase.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MIN_KEYS = 5, MAX_KEYS = 2 * MIN_KEYS + 1, KEY_RANGE = 30000, OPERATIONS = 50000 };

typedef struct Node {
    size_t count;
    bool leaf;
    uint32_t keys[MAX_KEYS];
    struct Node *children[MAX_KEYS + 1];
} Node;

typedef struct {
    uint32_t keys, nodes, previous, digest;
    int height;
} Survey;

static uint32_t next_random(void) {
    static uint64_t state = 11;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

static void require(bool condition, const char *message) {
    if (!condition) {
        fprintf(stderr, "btree: %s\n", message);
        abort();
    }
}

static Node *node_create(bool leaf) {
    Node *node = calloc(1, sizeof *node);
    require(node != NULL, "out of memory");
    node->leaf = leaf;
    return node;
}

static void node_destroy(Node *node) {
    for (size_t i = 0; !node->leaf && i <= node->count; i++) {
        node_destroy(node->children[i]);
    }
    free(node);
}

static size_t lower_bound(const Node *node, uint32_t key) {
    size_t i = 0;
    while (i < node->count && node->keys[i] < key) {
        i++;
    }
    return i;
}

static bool contains(const Node *node, uint32_t key) {
    size_t i = lower_bound(node, key);
    if (i < node->count && node->keys[i] == key) {
        return true;
    }
    return !node->leaf && contains(node->children[i], key);
}

// Inserts a key at index i and a child at index slot, which is i or i + 1.
static void put_entry(Node *node, size_t i, uint32_t key, size_t slot, Node *child) {
    memmove(node->keys + i + 1, node->keys + i, (node->count - i) * sizeof key);
    memmove(node->children + slot + 1, node->children + slot,
            (node->count + 1 - slot) * sizeof(Node *));
    node->keys[i] = key;
    node->children[slot] = child;
    node->count++;
}

static void drop_entry(Node *node, size_t i, size_t slot) {
    node->count--;
    memmove(node->keys + i, node->keys + i + 1, (node->count - i) * sizeof(uint32_t));
    memmove(node->children + slot, node->children + slot + 1,
            (node->count + 1 - slot) * sizeof(Node *));
}

static void split_child(Node *parent, size_t i) {
    Node *left = parent->children[i], *right = node_create(left->leaf);
    memcpy(right->keys, left->keys + MIN_KEYS + 1, MIN_KEYS * sizeof(uint32_t));
    memcpy(right->children, left->children + MIN_KEYS + 1, (MIN_KEYS + 1) * sizeof(Node *));
    left->count = right->count = MIN_KEYS;
    put_entry(parent, i, left->keys[MIN_KEYS], i + 1, right);
}

// Adds a key that is not in the tree, splitting full nodes on the way down. Returns the root.
static Node *insert(Node *root, uint32_t key) {
    if (root->count == MAX_KEYS) {
        Node *parent = node_create(false);
        parent->children[0] = root;
        split_child(parent, 0);
        root = parent;
    }
    Node *node = root;
    while (!node->leaf) {
        size_t i = lower_bound(node, key);
        if (node->children[i]->count == MAX_KEYS) {
            split_child(node, i);
            i += key > node->keys[i];
        }
        node = node->children[i];
    }
    size_t i = lower_bound(node, key);
    put_entry(node, i, key, i + 1, NULL);
    return root;
}

// One of the children beside key i is a key short: merges them, or moves a key across.
static void rebalance(Node *parent, size_t i) {
    Node *left = parent->children[i], *right = parent->children[i + 1];
    if (left->count + right->count < MAX_KEYS) {
        left->keys[left->count++] = parent->keys[i];
        memcpy(left->keys + left->count, right->keys, right->count * sizeof(uint32_t));
        memcpy(left->children + left->count, right->children, (right->count + 1) * sizeof(Node *));
        left->count += right->count;
        drop_entry(parent, i, i + 1);
        free(right);
    } else if (left->count < right->count) {
        put_entry(left, left->count, parent->keys[i], left->count + 1, right->children[0]);
        parent->keys[i] = right->keys[0];
        drop_entry(right, 0, 0);
    } else {
        put_entry(right, 0, parent->keys[i], 0, left->children[left->count]);
        parent->keys[i] = left->keys[--left->count];
    }
}

static void erase_below(Node *node, uint32_t key) {
    size_t i = lower_bound(node, key);
    if (node->leaf) {
        drop_entry(node, i, i + 1);
        return;
    }
    if (i < node->count && node->keys[i] == key) {
        // An inner key is replaced by its predecessor, which is then erased from its leaf.
        const Node *last = node->children[i];
        while (!last->leaf) {
            last = last->children[last->count];
        }
        key = node->keys[i] = last->keys[last->count - 1];
    }
    erase_below(node->children[i], key);
    if (node->children[i]->count < MIN_KEYS) {
        rebalance(node, i > 0 ? i - 1 : 0);
    }
}

// Removes a key that is in the tree. Returns the root.
static Node *erase(Node *root, uint32_t key) {
    erase_below(root, key);
    if (root->count > 0 || root->leaf) {
        return root;
    }
    Node *child = root->children[0];
    free(root);
    return child;
}

static void verify(const Node *node, int depth, Survey *survey) {
    require(depth == 1 || node->count >= MIN_KEYS, "underfull node");
    survey->nodes++;
    if (node->leaf) {
        require(survey->height == 0 || survey->height == depth, "leaves at different depths");
        survey->height = depth;
    }
    for (size_t i = 0; i <= node->count; i++) {
        if (!node->leaf) {
            verify(node->children[i], depth + 1, survey);
        }
        if (i < node->count) {
            require(survey->keys == 0 || survey->previous < node->keys[i], "keys out of order");
            survey->previous = node->keys[i];
            survey->digest = survey->digest * 31 + node->keys[i];
            survey->keys++;
        }
    }
}

int main(void) {
    static const uint32_t insert_percent[] = {90, 50, 5};
    static bool present[KEY_RANGE];
    Node *root = node_create(true);
    for (int phase = 0; phase < 3; phase++) {
        for (int i = 0; i < OPERATIONS; i++) {
            uint32_t key = next_random() % KEY_RANGE;
            bool wanted = next_random() % 100 < insert_percent[phase];
            require(contains(root, key) == present[key], "wrong answer to a lookup");
            if (wanted != present[key]) {
                root = wanted ? insert(root, key) : erase(root, key);
                present[key] = wanted;
            }
        }
        Survey survey = {0};
        verify(root, 1, &survey);
        printf("phase %d: %u keys in %u nodes, height %d, digest %08x\n", phase, survey.keys,
               survey.nodes, survey.height, survey.digest);
    }
    node_destroy(root);
    return 0;
}
