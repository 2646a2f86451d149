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
#include <stdbool.h>

typedef struct {
    uint64_t hash;
    LLVMValueRef value;
} mark_t;

typedef struct {
    mark_t *at; // sorted by hash
    size_t count;
    size_t capacity;
} marks_t;

// All zeroes is an empty outline.
typedef struct {
    marks_t bodies; // one for each defined function
    marks_t names;  // of the globals whose name LLVM may have had to make unique
    uint64_t rest;  // variables, aliases and declarations
    uint64_t whole;
    uint64_t instructions;
    uint64_t block_addresses;
    // Passes leave behind constants that use a global and that nothing uses. Later passes see them
    // as uses, and the C API cannot delete them.
    bool dead_constants;
} outline_t;

// Replaces `outline`, and reuses its memory.
void outline_take(outline_t *outline, LLVMModuleRef module);
void outline_release(outline_t *outline);

bool marks_contain(const marks_t *marks, uint64_t hash);

#endif
