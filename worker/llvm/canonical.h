// Canonical bitcode is what the reader leaves alone. Otherwise that drops value names, upgrades old
// forms and resets the attributes of intrinsics.
#ifndef WORKER_LLVM_CANONICAL_H
#define WORKER_LLVM_CANONICAL_H

#include "worker/llvm/engine.h"
#include "worker/llvm/snapshot.h"

// Closes `context` if it is open, and parses into a new one.
status_t canonical_read(context_t *context, slice_t bitcode, LLVMModuleRef *module, err_t *err);

// Reads `*bitcode` so, and replaces it, until it stops changing. It is released on failure.
status_t canonical_settle(const engine_t *engine, context_t *context, bitcode_t **bitcode,
                          LLVMModuleRef *module, err_t *err);

// Text forgets the metadata kinds that the module does not use.
status_t canonical_by_way_of_text(LLVMModuleRef module, bitcode_t **bitcode, err_t *err);

#endif
