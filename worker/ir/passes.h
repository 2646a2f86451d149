// Runs a pipeline: LLVM's passes, and at its top level the few that optfleet adds.
//
//     clang<O0> to clang<Oz>   what clang runs at that level, with its marks on functions
//     minsize                  marks every function as clang -Oz does
//     safe-mergefunc           mergefunc, after dropping the metadata that it would get wrong
//     only<F;G>(...), drop-unchanged(...)      see functions.h
//     inline-calls<F#0;G#2>, keep-calls<...>   see calls.h
#ifndef WORKER_IR_PASSES_H
#define WORKER_IR_PASSES_H

#include "common/base/error.h"

#include <llvm-c/TargetMachine.h>

// One bare call of LLVM's pass manager. `machine` may be null. OPTFLEET_BAD_ACTION means that
// nothing was run.
status_t passes_run_llvm(LLVMModuleRef module, LLVMTargetMachineRef machine, const char *pipeline,
                         err_t *err);

// Any pipeline, with target machines of its own. `cpu` is null for a generic one. After a failure,
// part of the pipeline may have run.
status_t passes_run(LLVMModuleRef module, const char *cpu, const char *pipeline, err_t *err);

// Gives every defined function that attribute, such as "optsize".
void passes_mark_functions(LLVMModuleRef module, const char *attribute);

void passes_mark_minsize(LLVMModuleRef module);

#endif
