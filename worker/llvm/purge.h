// Deletes the constants that use a global and that nothing uses, for which the C API has no call.
#ifndef WORKER_LLVM_PURGE_H
#define WORKER_LLVM_PURGE_H

#include "worker/llvm/engine.h"

// Changes nothing else, in a module that is not exotic. Returns false if it could not be done.
bool purge_dead_constants(engine_t *engine, LLVMModuleRef module);

#endif
