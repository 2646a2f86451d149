// What clang asks of the code generator and LLVM's C API cannot, done by changing the module.
#ifndef WORKER_OBSERVE_LOWERING_H
#define WORKER_OBSERVE_LOWERING_H

#include <llvm-c/Core.h>

// Puts constructors and destructors in .init_array and .fini_array. LLVM would use .ctors, which
// only GNU's linkers still turn into those.
void lowering_use_init_arrays(LLVMModuleRef module);

// Follows -ffunction-sections and -fdata-sections, if the module was compiled with them.
void lowering_split_sections(LLVMModuleRef module);

// Gives each function and constant a section of its own, and keeps the machine outliner from
// sharing code between functions.
void lowering_separate_functions(LLVMModuleRef module);

// The flag for the C++ library that the module calls into, or null.
const char *lowering_cxx_library(LLVMModuleRef module);

#endif
