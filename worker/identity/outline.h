// One walk over a module that does three jobs.
//
// It removes hidden state. Passes depend on the order of use-lists, which neither text nor bitcode
// keeps. Setting every operand to itself, in order, makes that order follow from content alone.
//
// It tells what a pass changed, by a quick hash of each tape. Those hold addresses, so two outlines
// compare only within one context, and such a hash is never an id.
//
// It makes the parts of an id, for the tapes that have none yet.
#ifndef WORKER_IDENTITY_OUTLINE_H
#define WORKER_IDENTITY_OUTLINE_H

#include "worker/identity/part.h"
#include "worker/llvm/engine.h"

typedef struct {
    uint64_t hash;
    LLVMValueRef value;
    size_t position; // in the module
    uint64_t size;   // in instructions
    part_t *part;
} mark_t;

typedef struct {
    mark_t *at; // sorted by hash
    size_t count;
    size_t capacity;
} marks_t;

// All zeroes is an empty outline.
typedef struct {
    marks_t bodies;   // one for each function, declared or defined
    marks_t names;    // of the globals whose name LLVM may have had to make unique
    mark_t rest;      // variables, aliases, and which functions are defined
    uint64_t headers; // all but the functions' bodies
    uint64_t whole;
    census_t census;
    // Passes leave behind constants that use a global or a block and that nothing uses. Later
    // passes see them as uses.
    bool dead_constants;
    bool dead_block_addresses;
} outline_t;

// Replaces `outline`, and reuses its memory. Parts that still hold are moved from `before`, and the
// others are made.
void outline_take(outline_t *outline, outline_t *before, const context_t *context,
                  LLVMModuleRef module, unsigned probes);

// Does only the first job, in a third of the time. The outline has no bodies and no parts.
void outline_relink(outline_t *outline, const context_t *context, LLVMModuleRef module);

void outline_release(outline_t *outline);

// Whether a constant uses `value`, and is itself unused.
bool outline_has_dead_user(LLVMValueRef value);

// Null if absent.
mark_t *marks_find(const marks_t *marks, uint64_t hash);

#endif
