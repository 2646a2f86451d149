// Names, in the forms that LLVM's C API gives and takes them.
#ifndef WORKER_IR_NAMES_H
#define WORKER_IR_NAMES_H

#include "common/base/memory.h"

#include <llvm-c/Core.h>

// Borrowed, and empty if it has none.
static inline slice_t value_name(LLVMValueRef value) {
    slice_t name = {0};
    name.data = LLVMGetValueName2(value, &name.size);
    return name;
}

static inline unsigned attribute_kind(const char *name) {
    return LLVMGetEnumAttributeKindForName(name, strlen(name));
}

#endif
