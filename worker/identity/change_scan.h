// One walk over a module that does three jobs.
//
// It removes hidden state. Passes depend on the order of use-lists, which neither text nor bitcode
// keeps. Setting every operand to itself, in order, makes that order follow from content alone.
//
// It tells what a pass changed, by a quick hash of each tape. Those hold addresses, so two scans
// compare only within one context, and such a hash is never an id.
//
// It makes the parts of an id, for the tapes that have none yet.
#ifndef WORKER_IDENTITY_CHANGE_SCAN_H
#define WORKER_IDENTITY_CHANGE_SCAN_H

#include "worker/identity/part.h"
#include "worker/ir/engine.h"

typedef struct {
    uint64_t hash;
    LLVMValueRef value;
    size_t position; // in the module
    uint64_t size;   // in instructions
    part_t *part;
} scanned_t;

typedef struct {
    scanned_t *at; // sorted by hash
    size_t count;
    size_t capacity;
} scanned_list_t;

// All zeroes is an empty scan.
typedef struct {
    scanned_list_t bodies; // one for each function, declared or defined
    scanned_list_t names;  // of the globals whose name LLVM may have had to make unique
    scanned_t rest;        // variables, aliases, and which functions are defined
    uint64_t headers;      // all but the functions' bodies
    uint64_t whole;
    totals_t totals;
    // Passes leave behind constants that use a global or a block and that nothing uses. Later
    // passes see them as uses.
    bool dead_constants;
    bool dead_block_addresses;
} change_scan_t;

// Replaces `scan`, and reuses its memory. Parts that still hold are moved from `before`, and the
// others are made.
void change_scan_take(change_scan_t *scan, change_scan_t *before, const context_t *context,
                      LLVMModuleRef module, unsigned probes);

// Does only the first job, in a third of the time. The scan has no bodies and no parts.
void change_scan_relink(change_scan_t *scan, const context_t *context, LLVMModuleRef module);

void change_scan_release(change_scan_t *scan);

// Whether a constant uses `value`, and is itself unused.
bool change_scan_has_dead_user(LLVMValueRef value);

// Null if absent.
scanned_t *scanned_find(const scanned_list_t *entries, uint64_t hash);

#endif
