// One walk over a module that does two jobs.
//
// It removes hidden state. Passes depend on the order of use-lists, which neither text nor bitcode
// keeps. Setting every operand to itself, in order, makes that order follow from content alone.
//
// It tells what a pass changed, by hashing all that the C API can read. Types, attributes and
// metadata count by address, so two outlines compare only within one context. An outline is never
// an id: it only saves writing and verifying what did not change.
#ifndef WORKER_LLVM_OUTLINE_H
#define WORKER_LLVM_OUTLINE_H

#include <llvm-c/Core.h>
#include <llvm/Config/llvm-config.h>
#include <stdbool.h>

// Whether the walk reads every property that a standard pass can change. LLVM 20 has the flag
// samesign but no way to read it, and a later release may add others. Without this, steps are
// slower and still exact.
#define OUTLINE_KNOWS_THIS_LLVM (LLVM_VERSION_MAJOR != 20 && LLVM_VERSION_MAJOR <= 22)

// Things that a module may hold, and that some passes need.
enum {
    HOLDS_ALLOCA = 1 << 0,
    HOLDS_ATOMIC = 1 << 1,
    HOLDS_DIVISION = 1 << 2,
    HOLDS_FLOAT_TO_INTEGER = 1 << 3, // a conversion or a comparison
    HOLDS_INDIRECT_CALL = 1 << 4,
    HOLDS_INVOKE = 1 << 5,
    HOLDS_PROFILE = 1 << 6,
    HOLDS_SWITCH = 1 << 7,
};

typedef struct {
    uint64_t hash;
    LLVMValueRef value;
} mark_t;

typedef struct {
    mark_t *at; // sorted by hash
    size_t count;
    size_t capacity;
} marks_t;

typedef struct {
    const char **at;
    size_t count;
    size_t capacity;
} places_t;

// All zeroes is an empty outline.
typedef struct {
    marks_t bodies;  // one for each function, declared or defined
    marks_t names;   // of the globals whose name LLVM may have had to make unique
    places_t places; // of the blocks and instructions, in memory
    uint64_t rest;   // variables, aliases, and which functions are defined
    uint64_t whole;
    uint64_t instructions;
    uint64_t block_addresses;
    unsigned content; // HOLDS_*
    // Passes leave behind constants that use a global or a block and that nothing uses. Later
    // passes see them as uses, and the C API cannot delete them.
    bool dead_constants;
} outline_t;

// Replaces `outline`, and reuses its memory.
void outline_take(outline_t *outline, LLVMModuleRef module);
void outline_release(outline_t *outline);

// A module leaves the processor's cache while others are stepped. A pass would fetch it back one
// miss at a time; this asks for all of it at once.
void outline_prefetch(const outline_t *outline);

bool marks_contain(const marks_t *marks, uint64_t hash);

#endif
