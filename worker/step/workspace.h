// The one module that a process works on, with its context, in heaps at a fixed address.
//
// To turn to another state, the heaps are copied out as an image, and that state's image is copied
// in. That is some twenty times faster than parsing, and keeps the memory that passes use in the
// processor's cache. An image is dropped once a step has led away from its state, unless the state
// is shared: a program's start, or one that was wanted again after it had been left.
//
// Two rules keep an image whole. The module is touched only in SCOPE_WORKSPACE, so that nothing of
// it lies outside. And nothing outside points into the heaps: see allocator.h for LLVM's statics,
// and engine.h for its target machines. tests/c/worker/episode.c looks for such pointers.
#ifndef WORKER_STEP_WORKSPACE_H
#define WORKER_STEP_WORKSPACE_H

#include "worker/step/state.h"

// Images are kept under `bytes`. That rises, by up to `spare_bytes`, whenever one is wanted that
// had to make room. So episodes that have ended cannot fill the spare, and many under way can use
// it.
void workspace_set_limit(size_t bytes, size_t spare_bytes);

// Whether workspace_open() would succeed.
bool workspace_has(const state_t *state);

// Returns the state's root block. Null if the state is not open and has no image.
void *workspace_open(state_t *state);

// Discards what has been done to the open state, which has an image, and returns its root.
void *workspace_reopen(state_t *state);

// Empties the heaps, and returns their first block, zeroed, as the root. The open state keeps an
// image, unless it is `replaced`.
void *workspace_start(size_t root_bytes, const state_t *replaced);

// Says which state the heaps now hold. Null: none, as while a pass runs.
void workspace_assign(state_t *state);

// If `from` is open, then `to`, which has the same id, now is.
void workspace_hand_over(const state_t *from, state_t *to);

// Gives the open state an image.
void workspace_keep(void);

// A step has led away from the state.
void workspace_leave(state_t *state);

// Forgets the open state and all images.
void workspace_clear(void);

#endif
