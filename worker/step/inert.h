// Passes that cannot change a module, because it lacks what they act on.
#ifndef WORKER_STEP_INERT_H
#define WORKER_STEP_INERT_H

#include "worker/identity/tape.h"

// The HOLDS_* bits that follow from the module's globals and flags, and not from instructions.
uint64_t inert_scan_globals(LLVMModuleRef module);

// `content` has the module's HOLDS_* bits.
bool inert_on(const char *pipeline, uint64_t content);

#endif
