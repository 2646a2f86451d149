// What is known about a pipeline's passes, which decides the shortcuts that a step may take.
#ifndef WORKER_STEP_TRAITS_H
#define WORKER_STEP_TRAITS_H

#include "common/base/memory.h"

typedef struct {
    // Every pass is one of the standard actions', which are tested to need no fresh module.
    bool standard;
    // Its result can depend on where things are in memory.
    bool by_address;
    // It can rename types, which a scan does not show.
    bool renames_types;
    // It can put one global in the place of another.
    bool replaces;
    // It can add metadata that names a global.
    bool names_globals_in_metadata;
    // It can promote allocas, and then orders a phi's unreachable inputs by their blocks' numbers.
    bool promotes;
    // It is likely to give a global a new name.
    bool names;
    // It can leave something that the bitcode reader would change.
    bool reader_changes_it;
    // It does so only by adding attributes to intrinsics.
    bool marks_intrinsics;
} traits_t;

traits_t traits_of(slice_t pipeline);

// Whether the next pass can follow before the state has been identified.
static inline bool traits_allow_sequence(traits_t traits) {
    return traits.standard && !traits.by_address && !traits.names_globals_in_metadata &&
           !traits.names && !traits.reader_changes_it;
}

#endif
