// Makes mergefunc sound.
//
// It takes two functions for equal though their metadata differ, and keeps one's for both. What
// that says about aliasing or loops is then false for the other's callers.
#ifndef WORKER_IR_SAFE_MERGEFUNC_H
#define WORKER_IR_SAFE_MERGEFUNC_H

#include <llvm-c/Core.h>

// Drops the metadata of all instructions in each function that mergefunc could join with another.
void safe_mergefunc_prepare(LLVMModuleRef module);

#endif
