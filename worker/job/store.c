#include "worker/job/store.h"

#include "common/base/table.h"
#include "worker/step/workspace.h"

struct store {
    table_t *states;
    table_t *steps;
    buffer_t key;
};

static void release_state(void *value) {
    state_t *state = value;
    state_release(&state);
}

store_t *store_new(size_t limit_bytes, size_t spare_bytes) {
    store_t *store = memory_new(1, sizeof *store);
    workspace_set_limit(limit_bytes / 16 * 8, spare_bytes);
    store->states = table_new(limit_bytes / 16 * 7, release_state);
    store->steps = table_new(limit_bytes / 16, free);
    return store;
}

void store_destroy(store_t **store) {
    store_t *destroyed = *store;
    *store = NULL;
    if (destroyed) {
        table_destroy(&destroyed->states);
        table_destroy(&destroyed->steps);
        buffer_release(&destroyed->key);
        free(destroyed);
    }
}

void store_clear(store_t *store) {
    workspace_clear();
    table_clear(store->states);
    table_clear(store->steps);
}

state_t *store_find(store_t *store, const digest_t *id) {
    return table_get(store->states, TABLE_KEY(*id));
}

void store_add(store_t *store, state_t **state) {
    state_t *held = store_find(store, &(*state)->id);
    if (held && held != *state) {
        if ((*state)->bitcode && !held->bitcode) {
            state_set_bitcode(held, &(bitcode_t *){bitcode_of_bytes(state_bitcode(*state))});
        }
        held->shared |= (*state)->shared;
        workspace_hand_over(*state, held);
        state_release(state);
        *state = state_retain(held);
    }
    // One that has been saved in the meantime is put in again, with its true size.
    table_put(store->states, TABLE_KEY((*state)->id), state_retain(*state),
              sizeof **state + sizeof(features_t) + (*state)->size);
}

void store_forget(store_t *store, const digest_t *id) {
    table_remove(store->states, TABLE_KEY(*id));
}

static slice_t step_key(store_t *store, const digest_t *state, slice_t pipeline) {
    store->key.size = 0;
    buffer_append(&store->key, state, sizeof *state);
    buffer_append(&store->key, pipeline.data, pipeline.size);
    return buffer_slice(&store->key);
}

void store_remember(store_t *store, const digest_t *state, slice_t pipeline, step_t step) {
    step_t *kept = memory_new(1, sizeof *kept);
    *kept = step;
    table_put(store->steps, step_key(store, state, pipeline), kept, sizeof *kept);
}

const step_t *store_recall(store_t *store, const digest_t *state, slice_t pipeline) {
    return table_get(store->steps, step_key(store, state, pipeline));
}
