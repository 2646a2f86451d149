// A state as a parsed module in a context of its own, ready for the next pass.
//
// A step is defined by the plain path: parse the state's bitcode afresh, run the pipeline, verify
// everything, and write and re-read bitcode until it stops changing. live_step() gives the same
// result while skipping what it can; tests/c/worker/exactness_test.c holds the two against each
// other, and docs/exactness.md explains the shortcuts.
#ifndef WORKER_LLVM_LIVE_H
#define WORKER_LLVM_LIVE_H

#include "worker/llvm/engine.h"
#include "worker/llvm/features.h"
#include "worker/llvm/snapshot.h"

typedef struct live live_t;

// From a state's canonical bitcode.
status_t live_open(snapshot_t *snapshot, live_t **live, err_t *err);

// From a valid module in any context, which is left as it is. Finds its canonical form.
status_t live_adopt(engine_t *engine, LLVMModuleRef module, live_t **live, err_t *err);

void live_destroy(live_t **live);

// After OPTFLEET_BAD_ACTION the state is unchanged. After any other failure `live` is fit only
// to be destroyed.
status_t live_step(live_t *live, engine_t *engine, const char *pipeline, err_t *err);
status_t live_step_plainly(live_t *live, engine_t *engine, const char *pipeline, err_t *err);

// These borrow, until the next step.
snapshot_t *live_snapshot(const live_t *live);
LLVMModuleRef live_module(const live_t *live);
const features_t *live_features(live_t *live);

uint64_t live_instructions(const live_t *live);

// An estimate of the memory held.
size_t live_bytes(const live_t *live);

#endif
