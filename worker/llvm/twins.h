// Makes mergefunc sound.
//
// It takes two functions for equal though their metadata differ, and keeps one's for both. What
// that says about aliasing or loops is then false for the other's callers.
#ifndef WORKER_LLVM_TWINS_H
#define WORKER_LLVM_TWINS_H

#include <llvm-c/Core.h>

// Drops the metadata of all instructions in each function that mergefunc could join with another.
void twins_drop_metadata(LLVMModuleRef module);

#endif
