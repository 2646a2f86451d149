#include "worker/step/workspace.h"

#include "common/base/memory.h"
#include "worker/ir/allocator.h"

// A miss costs a replay of many steps, so it makes room for this many images of its size.
enum { ROOM_PER_MISS = 4 };

typedef struct image {
    size_t capacity;
    void *root;
    char data[];
} image_t;

// There is one, as there is one range of addresses. It holds a reference to each state named here.
static struct {
    state_t *open;
    void *root;
    list_t imaged; // states, least recently used first
    size_t bytes;
    size_t limit_bytes;
    size_t most_bytes;
    image_t *spare; // the last one dropped: its pages are mapped, and likely in the cache
} workspace = {.limit_bytes = 256 * MIB, .most_bytes = 256 * MIB};

void workspace_set_limit(size_t bytes, size_t spare_bytes) {
    workspace.limit_bytes = bytes;
    workspace.most_bytes = bytes + spare_bytes;
}

static void drop_image(state_t *state) {
    free(workspace.spare);
    workspace.spare = state->image;
    workspace.bytes -= state->image->capacity;
    state->image = NULL;
    list_remove(&state->by_use);
    state_release(&state);
}

static image_t *new_image(size_t bytes) {
    while (workspace.imaged.first && workspace.bytes + bytes > workspace.limit_bytes) {
        state_t *oldest = LIST_OWNER(workspace.imaged.first, state_t, by_use);
        oldest->evicted_bytes = oldest->image->capacity;
        drop_image(oldest);
    }
    image_t *image = workspace.spare;
    workspace.spare = NULL;
    if (!image || image->capacity < bytes || image->capacity > bytes + (bytes / 2)) {
        free(image);
        size_t capacity = bytes + (bytes / 16); // so that it can serve the next state too
        image = allocator_system(sizeof *image + capacity);
        image->capacity = capacity;
    }
    workspace.bytes += image->capacity;
    return image;
}

void workspace_keep(void) {
    state_t *state = workspace.open;
    if (!state || state->image || state->references == 1) {
        return;
    }
    heap_t *objects = allocator_heap(HEAP_OBJECTS);
    heap_t *buffers = allocator_heap(HEAP_BUFFERS);
    state->image = new_image(heap_copy_bytes(objects) + heap_copy_bytes(buffers));
    state->image->root = workspace.root;
    heap_save(buffers, heap_save(objects, state->image->data));
    list_append(&workspace.imaged, &state_retain(state)->by_use);
}

void workspace_assign(state_t *state) {
    state_t *before = workspace.open;
    workspace.open = state ? state_retain(state) : NULL;
    state_release(&before);
}

void workspace_hand_over(const state_t *from, state_t *to) {
    if (workspace.open == from) {
        to->left = false;
        workspace_assign(to);
    }
}

bool workspace_has(const state_t *state) {
    return state == workspace.open || state->image;
}

void *workspace_reopen(state_t *state) {
    heap_restore(allocator_heap(HEAP_BUFFERS),
                 heap_restore(allocator_heap(HEAP_OBJECTS), state->image->data));
    return workspace.root = state->image->root;
}

void *workspace_open(state_t *state) {
    if (state->image) {
        list_append(&workspace.imaged, &state->by_use);
    }
    if (state == workspace.open) {
        return workspace.root;
    }
    state->shared |= state->left;
    if (!state->image) {
        size_t wanted = workspace.limit_bytes + (ROOM_PER_MISS * state->evicted_bytes);
        workspace.limit_bytes = wanted < workspace.most_bytes ? wanted : workspace.most_bytes;
        state->evicted_bytes = 0;
        return NULL;
    }
    list_remove(&state->by_use); // so that it is not the one to make room
    workspace_keep();
    list_append(&workspace.imaged, &state->by_use);
    workspace_assign(state);
    return workspace_reopen(state);
}

void *workspace_start(size_t root_bytes, const state_t *replaced) {
    if (workspace.open != replaced) {
        workspace_keep();
    }
    workspace_assign(NULL);
    heap_clear(allocator_heap(HEAP_OBJECTS));
    heap_clear(allocator_heap(HEAP_BUFFERS));
    workspace.root = heap_allocate(allocator_heap(HEAP_BUFFERS), root_bytes);
    return memset(workspace.root, 0, root_bytes);
}

void workspace_leave(state_t *state) {
    state->left = true;
    if (state->image && !state->shared) {
        drop_image(state);
    }
}

void workspace_clear(void) {
    workspace_assign(NULL);
    while (workspace.imaged.first) {
        drop_image(LIST_OWNER(workspace.imaged.first, state_t, by_use));
    }
    free(workspace.spare);
    workspace.spare = NULL;
    for (heap_id_t id = 0; id < HEAP_COUNT; id++) {
        heap_clear(allocator_heap(id));
    }
}
