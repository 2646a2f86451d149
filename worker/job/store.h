// What a job process holds between items, all of it rebuildable and under one limit in bytes:
// states, their images in the workspace, and the steps that it remembers.
#ifndef WORKER_JOB_STORE_H
#define WORKER_JOB_STORE_H

#include "common/wire/message.h"
#include "worker/step/state.h"

typedef struct store store_t;

// `spare_bytes` are workspace_set_limit()'s.
store_t *store_new(size_t limit_bytes, size_t spare_bytes);
void store_destroy(store_t **store);
void store_clear(store_t *store);

// Borrowed until the store next changes. Null if the state is not held.
state_t *store_find(store_t *store, const digest_t *id);

// Holds the state. If the store has another with its id, `*state` becomes that one.
void store_add(store_t *store, state_t **state);
void store_forget(store_t *store, const digest_t *id);

// The broker sees only the first unknown step of a sequence. These answer for the later ones.
void store_remember(store_t *store, const digest_t *state, slice_t pipeline, step_t step);
const step_t *store_recall(store_t *store, const digest_t *state, slice_t pipeline);

#endif
