#include "worker/job/store.h"

#include "common/base/table.h"

struct store {
    table_t *lives;
    table_t *snapshots;
    table_t *steps;
    size_t most_live_bytes;
    buffer_t key;
};

static void destroy_live(void *value) {
    live_t *live = value;
    live_snapshot(live)->evicted_bytes = live_bytes(live);
    live_destroy(&live);
}

static void release_snapshot(void *value) {
    snapshot_t *snapshot = value;
    snapshot_release(&snapshot);
}

store_t *store_new(size_t limit_bytes, size_t spare_bytes) {
    store_t *store = memory_new(1, sizeof *store);
    store->lives = table_new(limit_bytes / 16 * 8, destroy_live);
    store->most_live_bytes = limit_bytes / 16 * 8 + spare_bytes;
    store->snapshots = table_new(limit_bytes / 16 * 7, release_snapshot);
    store->steps = table_new(limit_bytes / 16, free);
    return store;
}

void store_destroy(store_t **store) {
    store_t *destroyed = *store;
    *store = NULL;
    if (destroyed) {
        table_destroy(&destroyed->lives);
        table_destroy(&destroyed->snapshots);
        table_destroy(&destroyed->steps);
        buffer_release(&destroyed->key);
        free(destroyed);
    }
}

void store_clear(store_t *store) {
    table_clear(store->lives);
    table_clear(store->snapshots);
    table_clear(store->steps);
}

snapshot_t *store_find(store_t *store, const digest_t *state) {
    snapshot_t *snapshot = table_get(store->snapshots, TABLE_KEY(*state));
    live_t *live = snapshot ? NULL : table_get(store->lives, TABLE_KEY(*state));
    return live ? live_snapshot(live) : snapshot;
}

void store_add(store_t *store, snapshot_t *snapshot) {
    const snapshot_t *held = table_get(store->snapshots, TABLE_KEY(snapshot->id));
    // One that has been saved in the meantime is put in again, with its true size.
    if (!held || held == snapshot || snapshot->distance < held->distance) {
        table_put(store->snapshots, TABLE_KEY(snapshot->id), snapshot_retain(snapshot),
                  sizeof *snapshot + snapshot->size);
    }
}

void store_forget(store_t *store, const digest_t *state) {
    table_remove(store->snapshots, TABLE_KEY(*state));
}

bitcode_t *store_export(store_t *store, const engine_t *engine, const digest_t *state) {
    const snapshot_t *snapshot = store_find(store, state);
    if (snapshot && snapshot_is_saved(snapshot)) {
        return bitcode_of_bytes(snapshot_bitcode(snapshot));
    }
    const live_t *live = table_get(store->lives, TABLE_KEY(*state));
    return live ? live_export(live, engine) : NULL;
}

live_t *store_take_live(store_t *store, const digest_t *state) {
    live_t *live = table_take(store->lives, TABLE_KEY(*state));
    snapshot_t *snapshot = table_get(store->snapshots, TABLE_KEY(*state));
    if (snapshot) {
        table_widen(store->lives, live ? 0 : snapshot->evicted_bytes, store->most_live_bytes);
        snapshot->evicted_bytes = 0;
    }
    return live;
}

void store_put_live(store_t *store, live_t **live) {
    if (*live) {
        table_put(store->lives, TABLE_KEY(live_snapshot(*live)->id), *live, live_bytes(*live));
        *live = NULL;
    }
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
