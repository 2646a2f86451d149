// inferattrs adds attributes to the declarations of intrinsics, and the bitcode reader takes them
// off again. Doing that here saves reading the module back.
#ifndef WORKER_STEP_INTRINSICS_H
#define WORKER_STEP_INTRINSICS_H

#include "common/base/memory.h"

#include <llvm-c/Core.h>

// Appends a note of what each intrinsic lacks.
void intrinsics_note(LLVMModuleRef module, buffer_t *notes);

// The module must have the same intrinsics as it had then.
void intrinsics_restore(LLVMModuleRef module, slice_t notes);

#endif
