// Replaces malloc() and C++'s operator new, so that a thread can choose where its memory comes
// from. A block may be freed in any scope.
//
// A fixed heap serves two ends. A module and its context can be copied as bytes (workspace.h). And
// a pass that iterates over a table keyed by address gets the same addresses in every process. For
// that, objects have a heap to themselves: when a hash table grows depends on its keys, which may
// be addresses in the executable, and those differ between processes.
//
// Statics that C++ builds at first use always go to the system's heap, since they must outlive any
// module.
#ifndef WORKER_IR_ALLOCATOR_H
#define WORKER_IR_ALLOCATOR_H

#include "worker/ir/heap.h"

typedef enum {
    SCOPE_SYSTEM,
    SCOPE_WORKSPACE, // HEAP_OBJECTS and HEAP_BUFFERS
    SCOPE_ISOLATED,  // HEAP_ISOLATED for objects, and the system's for buffers
} scope_t;

typedef enum { HEAP_OBJECTS, HEAP_BUFFERS, HEAP_ISOLATED, HEAP_COUNT } heap_id_t;

// Sets this thread's scope, and returns the one before. Only one thread may use the fixed heaps.
scope_t allocator_use(scope_t scope);

heap_t *allocator_heap(heap_id_t id);

// Uninitialised memory from the system's heap, whatever the scope.
void *allocator_system(size_t bytes);

// Leaves the blocks of HEAP_ISOLATED where they are for good, and gives it a new, empty place.
void allocator_retire_isolated(void);

#endif
