// Passes on chosen functions.
//
//     only<F;G>(PASSES)            runs function passes on F and G, and leaves the rest alone
//     drop-unchanged(only<...>...) runs those, then turns every function that they did not change
//                                  into a declaration, so that measuring the others is quick
//
// A name that ends in '?' is skipped if there is no such function.
// Beside LLVM's passes, `only` takes three that set an attribute for the code generator:
// frame-pointer, no-jump-tables and no-tail-calls.
#ifndef WORKER_IR_FUNCTIONS_H
#define WORKER_IR_FUNCTIONS_H

#include "common/base/table.h"

#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

// Those of the function as a whole. The caller frees the array.
bool function_has(LLVMValueRef function, const char *attribute);
LLVMAttributeRef *function_attributes(LLVMValueRef function, unsigned *count);

// A new table of the functions that have a body, by their names as pipelines spell them.
table_t *functions_by_name(LLVMModuleRef module);

// Follows the function's attributes, instructions, operands and layouts, but not flags, metadata or
// the names of private constants, which are numbered and can hold paths. Equal in every process.
uint64_t functions_hash(LLVMValueRef function);

// `element` is the pass's whole text.
LLVMErrorRef functions_run_only(LLVMModuleRef module, LLVMTargetMachineRef machine,
                                slice_t element);
LLVMErrorRef functions_drop_unchanged(LLVMModuleRef module, LLVMTargetMachineRef machine,
                                      slice_t element);

#endif
