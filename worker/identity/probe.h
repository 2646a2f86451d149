// Reads, by printing, what LLVM's C API has no getter for.
#ifndef WORKER_IDENTITY_PROBE_H
#define WORKER_IDENTITY_PROBE_H

#include "common/base/digest.h"
#include "common/base/memory.h"

#include <llvm-c/Core.h>

// Properties that show only in print, which is slow. No standard pass makes one from nothing, so
// a state is searched for those that its parent has, and any other module for all.
enum {
    PROBE_INSTRUCTIONS = 1 << 0,
    PROBE_RANGES = 1 << 1,
    PROBE_ALL = PROBE_INSTRUCTIONS | PROBE_RANGES,
};

// Whether an alloca is marked inalloca or swifterror, or an atomic has a scope of its target's own.
bool probe_instructions(LLVMModuleRef module);

// What a constant expression has between its type and its operands, as in "add nsw". A new string.
char *probe_expression(LLVMValueRef expression);

// These give the digest of the whole text.
digest_t probe_value(LLVMValueRef value);
digest_t probe_attribute(LLVMContextRef context, LLVMAttributeRef attribute);

// The module without its functions' bodies and its variables' initialisers, which are taken out
// for the while. Afterwards each variable is the first user of its initialiser, and LLVM has given
// every block a new, higher number. `probes` gets those that a pass might come to need.
digest_t probe_skeleton(LLVMModuleRef module, unsigned *probes);

#endif
