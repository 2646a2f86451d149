// What is known about a pipeline's passes, which decides the shortcuts that a step may take.
#ifndef WORKER_LLVM_TRAITS_H
#define WORKER_LLVM_TRAITS_H

#include "common/base/text.h"

typedef struct {
    // Every pass is one of the standard actions', which are tested to need no fresh module.
    bool standard;
    // Its result can depend on where things are in memory.
    bool by_address;
    // It can make a change that an outline does not show.
    bool stealthy;
    // It can put one global in the place of another.
    bool replaces;
    // It turns allocas into values, which from LLVM 20 on goes by the numbers of blocks.
    bool promotes;
    // It often adds named globals, and its step must then be taken again.
    bool names;
    // It can make changes that the bitcode reader would undo.
    bool unsettling;
    // It is inferattrs alone, whose changes of that kind intrinsics_restore() can undo.
    bool marks_intrinsics;
} traits_t;

traits_t traits_of(slice_t pipeline);

#endif
