// A state: a module's content, in whichever forms are at hand. Counted.
//
// Most states are left once and never visited again, so a state starts as only the way to it: a
// parent and the pipelines from there. It is saved, which gives it its canonical bitcode, when that
// is wanted. It may also be open in the workspace, or have an image there.
//
// A state lives in the system's heap. Any thread may read its bitcode; all else belongs to the
// thread that takes steps.
#ifndef WORKER_STEP_STATE_H
#define WORKER_STEP_STATE_H

#include "common/base/digest.h"
#include "common/base/list.h"
#include "worker/ir/features.h"

// Released with free().
typedef struct {
    size_t size;
    char data[];
} bitcode_t;

// What a step must know of a state without opening it.
typedef struct {
    uint64_t instructions;
    uint64_t content;     // HOLDS_*
    unsigned probes;      // PROBE_*
    bool id_from_bitcode; // see identity.h
    bool global_metadata; // its metadata may name a global
} summary_t;

typedef struct state {
    size_t references;
    digest_t id;
    summary_t summary;
    size_t size; // of its bitcode; until then an estimate, and no less than its parent's
    _Atomic(bitcode_t *) bitcode;
    features_t *features; // null until they are asked for

    // Until it is saved:
    struct state *parent;
    bitcode_t *pipelines; // each ends with a NUL
    unsigned distance;    // steps from a saved one, at most

    // For workspace.c:
    struct image *image;
    node_t by_use;
    size_t evicted_bytes; // of the image that had to make room
    bool left;            // a step has led away from it
    bool shared;          // more steps are likely to
} state_t;

bitcode_t *bitcode_of_bytes(slice_t bytes);
bitcode_t *bitcode_of_module(LLVMModuleRef module);

static inline slice_t bitcode_slice(const bitcode_t *bitcode) {
    return bitcode ? (slice_t){bitcode->data, bitcode->size} : (slice_t){0};
}

// The caller goes on to call one of the next two.
state_t *state_new(digest_t id, summary_t summary);
void state_set_way(state_t *state, state_t *parent, slice_t pipelines);
void state_set_bitcode(state_t *state, bitcode_t **bitcode);

state_t *state_retain(state_t *state);
void state_release(state_t **state);

// Empty unless it is saved.
static inline slice_t state_bitcode(const state_t *state) {
    return bitcode_slice(state->bitcode);
}

#endif
