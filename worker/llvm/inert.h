// Standard actions that act only on something that most modules lack. Not running one saves the
// pass, its analyses and the outline after it.
#ifndef WORKER_LLVM_INERT_H
#define WORKER_LLVM_INERT_H

#include "worker/identity/tape.h"

// True only if `pipeline` cannot change the state. `census` is the module's current one.
bool inert_on(const char *pipeline, LLVMModuleRef module, const census_t *census);

#endif
