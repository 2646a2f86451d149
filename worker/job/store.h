// What a job process holds between items, all of it rebuildable and under one limit in bytes:
// live modules, snapshots, and the steps that it remembers.
#ifndef WORKER_JOB_STORE_H
#define WORKER_JOB_STORE_H

#include "common/wire/message.h"
#include "worker/llvm/live.h"

typedef struct store store_t;

// The limit rises, by up to `spare_bytes`, whenever a live module is wanted that had to make room.
// So episodes that have ended cannot fill that, and many large ones under way can use it.
store_t *store_new(size_t limit_bytes, size_t spare_bytes);
void store_destroy(store_t **store);
void store_clear(store_t *store);

// Borrowed until the store next changes. Null if the state is not held.
snapshot_t *store_find(store_t *store, const digest_t *state);
void store_add(store_t *store, snapshot_t *snapshot);
void store_forget(store_t *store, const digest_t *state);

// A held state's bitcode, or null if finding it would take passes. It changes no snapshot.
bitcode_t *store_export(store_t *store, const engine_t *engine, const digest_t *state);

// A live module has one owner: the store, or the item that is stepping it.
live_t *store_take_live(store_t *store, const digest_t *state);
void store_put_live(store_t *store, live_t **live);

// The broker sees only the first unknown step of a sequence. These answer for the later ones.
void store_remember(store_t *store, const digest_t *state, slice_t pipeline, step_t step);
const step_t *store_recall(store_t *store, const digest_t *state, slice_t pipeline);

#endif
