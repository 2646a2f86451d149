// A state as a parsed module in a context of its own, ready for the next pass.
//
// A step is defined by the plain path: parse the state's bitcode in an empty heap, run the
// pipeline, verify everything, and write and re-read bitcode until it stops changing. live_step()
// gives the same result while skipping what it can; tests/c/worker/exactness_test.c holds the two
// against each other, and docs/exactness.md explains the shortcuts.
//
// Opening a snapshot that is not saved takes its steps again, and so may a step. Both fail with
// OPTFLEET_NOT_FOUND if those lead to another id.
#ifndef WORKER_LLVM_LIVE_H
#define WORKER_LLVM_LIVE_H

#include "worker/llvm/engine.h"
#include "worker/llvm/features.h"
#include "worker/llvm/heap.h"
#include "worker/llvm/snapshot.h"

typedef struct live live_t;

// Saves the snapshot, and those on the way to it.
status_t live_open(engine_t *engine, snapshot_t *snapshot, live_t **live, err_t *err);

// From another process's canonical bitcode. OPTFLEET_NOT_FOUND means that it is not that state's.
status_t live_import(slice_t bitcode, const digest_t *state, live_t **live, err_t *err);

// From a valid module in any context, which is left as it is. Finds its canonical form.
status_t live_adopt(engine_t *engine, LLVMModuleRef module, live_t **live, err_t *err);

void live_destroy(live_t **live);

// After OPTFLEET_BAD_ACTION the state is unchanged. After any other failure of these three, `live`
// is fit only to be destroyed. `layout` is heap_enter()'s.
status_t live_step(live_t *live, engine_t *engine, const char *pipeline, err_t *err);
status_t live_step_plainly(live_t *live, engine_t *engine, const char *pipeline, uint64_t layout,
                           err_t *err);
status_t live_save(live_t *live, const engine_t *engine, err_t *err);

// The canonical bitcode, with no change to the snapshot. Null if only live_save() can find it.
bitcode_t *live_export(const live_t *live, const engine_t *engine);

// These borrow, until the next step or save.
snapshot_t *live_snapshot(const live_t *live);
LLVMModuleRef live_module(const live_t *live);
const features_t *live_features(live_t *live);

uint64_t live_instructions(const live_t *live);

// An estimate of the memory held.
size_t live_bytes(const live_t *live);

#endif
