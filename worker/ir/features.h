// The Autophase and InstCount vectors, as CompilerGym defines them. docs/reference/observations.md
// lists the entries.
#ifndef WORKER_IR_FEATURES_H
#define WORKER_IR_FEATURES_H

#include "common/env/space.h"

#include <llvm-c/Core.h>

typedef struct {
    int64_t autophase[AUTOPHASE_SIZE];
    int64_t instcount[INSTCOUNT_SIZE];
} features_t;

void features_count(LLVMModuleRef module, features_t *features);

// The same for one function.
void features_count_function(LLVMValueRef function, features_t *features);

#endif
