// A state at rest. Counted.
//
// Most states are left once and never visited again, so a snapshot starts as only the way to its
// state: a parent and a pipeline. It is saved, which gives it its canonical bitcode, when that is
// wanted. Any thread may read the bitcode; all else belongs to the thread that takes steps.
#ifndef WORKER_LLVM_SNAPSHOT_H
#define WORKER_LLVM_SNAPSHOT_H

#include "common/base/digest.h"

#include <llvm-c/Core.h>

// Released with free().
typedef struct {
    size_t size;
    char data[];
} bitcode_t;

// What the steps from a state must know of it.
typedef struct {
    bool exotic;     // see identity.h
    bool entangled;  // its metadata may name a global
    unsigned probes; // PROBE_*
} nature_t;

typedef struct snapshot {
    size_t references;
    digest_t id;
    nature_t nature;
    size_t size; // of its bitcode; until then an estimate, and no less than its parent's
    _Atomic(bitcode_t *) bitcode;
    size_t evicted_bytes; // of its live module, if a store had no room for that

    // Until it is saved:
    struct snapshot *parent;
    char *pipeline;
    unsigned distance; // steps from a saved one, at most
} snapshot_t;

bitcode_t *bitcode_of_bytes(slice_t bytes);
bitcode_t *bitcode_of_module(LLVMModuleRef module);

static inline slice_t bitcode_slice(const bitcode_t *bitcode) {
    return bitcode ? (slice_t){bitcode->data, bitcode->size} : (slice_t){0};
}

// The caller goes on to call one of the next two.
snapshot_t *snapshot_new(digest_t id, nature_t nature);
void snapshot_follow(snapshot_t *snapshot, snapshot_t *parent, const char *pipeline,
                     size_t likely_size);
void snapshot_save(snapshot_t *snapshot, bitcode_t **bitcode);

snapshot_t *snapshot_retain(snapshot_t *snapshot);
void snapshot_release(snapshot_t **snapshot);

static inline bool snapshot_is_saved(const snapshot_t *snapshot) {
    return snapshot->bitcode != NULL;
}

// Empty unless it is saved.
static inline slice_t snapshot_bitcode(const snapshot_t *snapshot) {
    return bitcode_slice(snapshot->bitcode);
}

#endif
