// What is known about a pipeline's passes, which decides the shortcuts that a step may take.
#ifndef WORKER_LLVM_TRAITS_H
#define WORKER_LLVM_TRAITS_H

#include "common/base/text.h"

typedef struct {
    // Every pass is one of the standard actions', whose changes an outline is tested to show.
    bool outlined;
    // It can make changes that the bitcode reader would undo.
    bool unsettling;
} traits_t;

traits_t traits_of(slice_t pipeline);

#endif
