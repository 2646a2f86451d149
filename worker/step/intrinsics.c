#include "worker/step/intrinsics.h"

#include "worker/ir/names.h"

// Those that the pass derives from other attributes; its other rules are for library functions.
static const char *const INFERRED[] = {"mustprogress", "nofree", "nosync"};

static const unsigned OWN_INDEX = (unsigned)LLVMAttributeFunctionIndex;

void intrinsics_note(LLVMModuleRef module, buffer_t *notes) {
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        for (size_t i = 0; i < COUNT_OF(INFERRED) && LLVMGetIntrinsicID(at); i++) {
            bool lacks = !LLVMGetEnumAttributeAtIndex(at, OWN_INDEX, attribute_kind(INFERRED[i]));
            buffer_append(notes, &lacks, 1);
        }
    }
}

void intrinsics_restore(LLVMModuleRef module, slice_t notes) {
    size_t next = 0;
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        for (size_t i = 0; i < COUNT_OF(INFERRED) && LLVMGetIntrinsicID(at); i++) {
            INVARIANT(next < notes.size);
            if (notes.data[next++]) {
                LLVMRemoveEnumAttributeAtIndex(at, OWN_INDEX, attribute_kind(INFERRED[i]));
            }
        }
    }
}
