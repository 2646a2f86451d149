// A heap in which LLVM's objects get the same addresses in every process.
//
// Some passes iterate over tables that are keyed by address, so what they do depends on where the
// allocator put things. Between heap_enter() and heap_leave(), this thread's `operator new` draws
// from a region that starts empty at a fixed address. An object's address then follows from the
// allocations before it, and from nothing else.
//
// The buffers of vectors and hash tables stay in malloc's heap. When a table grows depends on its
// keys, which may be addresses in the executable or on the stack, and those differ between
// processes.
#ifndef WORKER_LLVM_HEAP_H
#define WORKER_LLVM_HEAP_H

#include <stdbool.h>
#include <stdint.h>

enum { HEAP_USUAL_LAYOUT = 0 };

// Any other `layout` is the seed of a shuffled one, with which tests look for such passes.
void heap_enter(uint64_t layout);

// Returns false if an object outlived the call, as a static does that LLVM builds at first use. It
// stays valid, but has moved the objects after it, so the same work may go otherwise next time.
bool heap_leave(void);

#endif
