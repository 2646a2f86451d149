// Inlining decisions for single call sites.
//
//     inline-calls<F#0;G#2>   inlines those calls now, and deletes the functions that are then dead
//     keep-calls<F#0;G#2>     marks them, so that no later pass inlines them
//
// F#N is the call number N, from 0, among F's direct calls of functions that have a body. To inline
// a call leaves the numbers of the earlier ones as they are.
#ifndef WORKER_IR_CALLS_H
#define WORKER_IR_CALLS_H

#include "common/base/memory.h"

#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

// The numbered call after `call` in `function`, or with a null one, the first. Null past the last.
LLVMValueRef calls_next(LLVMValueRef function, LLVMValueRef call);

// Whether a numbered call is still undecided, and could be inlined without changing the program.
bool calls_is_open(LLVMValueRef call);

// `element` is the pass's whole text.
LLVMErrorRef calls_inline(LLVMModuleRef module, LLVMTargetMachineRef machine, slice_t element);
LLVMErrorRef calls_keep(LLVMModuleRef module, LLVMTargetMachineRef machine, slice_t element);

#endif
