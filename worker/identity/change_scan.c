#include "worker/identity/change_scan.h"

#include "worker/identity/probe.h"
#include "worker/ir/names.h"

#include <ctype.h>
#include <llvm-c/Comdat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct {
    change_scan_t *scan;
    change_scan_t *before; // null if the walk only relinks
    tape_t tape;
} walk_t;

static uint64_t hash_words(const word_t *words, size_t count, uint64_t before) {
    uint64_t pair[] = {before, XXH3_64bits(words, count * sizeof *words)};
    return XXH3_64bits(pair, sizeof pair);
}

static void note_text(tape_t *tape, const char *text) {
    tape_note(tape, text ? XXH3_64bits(text, strlen(text)) : 0);
}

static void add_entry(scanned_list_t *entries, scanned_t entry) {
    entries->at = memory_grow(entries->at, &entries->capacity, entries->count + 1, sizeof entry);
    entry.position = entries->count;
    entries->at[entries->count++] = entry;
}

bool change_scan_has_dead_user(LLVMValueRef value) {
    for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use)) {
        LLVMValueRef user = LLVMGetUser(use);
        if (!LLVMIsAInstruction(user) && !LLVMIsAGlobalValue(user) &&
            (!LLVMGetFirstUse(user) || change_scan_has_dead_user(user))) {
            return true;
        }
    }
    return false;
}

static bool has_dead_block_address(LLVMModuleRef module) {
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(at); block;
             block = LLVMGetNextBasicBlock(block)) {
            if (change_scan_has_dead_user(LLVMBasicBlockAsValue(block))) {
                return true;
            }
        }
    }
    return false;
}

// An id has these properties from the skeleton, so here they are only notes.
static void visit_global(walk_t *walk, LLVMValueRef global, bool has_body) {
    change_scan_t *scan = walk->scan;
    tape_t *tape = &walk->tape;
    slice_t name = value_name(global);
    uint64_t name_hash = XXH3_64bits(name.data, name.size);
    bool numbered = name.size > 0 && isdigit((unsigned char)name.data[name.size - 1]);
    if ((has_body && name.size > 0) || (numbered && !slice_starts_with(name, "llvm."))) {
        add_entry(&scan->names, (scanned_t){name_hash, global});
    }
    tape_address(tape, WORD_VALUE, global);
    tape_address(tape, WORD_TYPE, LLVMGlobalGetValueType(global));
    tape_note(tape, name_hash);
    tape_note(tape, LLVMGetLinkage(global));
    tape_note(tape, LLVMGetVisibility(global));
    tape_note(tape, LLVMGetDLLStorageClass(global));
    tape_note(tape, LLVMGetUnnamedAddress(global));
    scan->dead_constants = scan->dead_constants || change_scan_has_dead_user(global);
}

// Functions and variables, as opposed to aliases.
static void visit_object(walk_t *walk, LLVMValueRef object, bool has_body) {
    visit_global(walk, object, has_body);
    tape_note(&walk->tape, LLVMGetAlignment(object));
    note_text(&walk->tape, LLVMGetSection(object));
    tape_address(&walk->tape, WORD_NOTE, LLVMGetComdat(object));
    tape_metadata(&walk->tape, object, LLVMGlobalCopyAllMetadata);
}

// For operands that the skeleton prints, which it cannot do with a block's address among them.
static void visit_printed_operands(walk_t *walk, LLVMValueRef global) {
    totals_t *totals = &walk->scan->totals;
    uint64_t block_addresses = totals->block_addresses;
    tape_operands(&walk->tape, global);
    totals->unhashable |= totals->block_addresses != block_addresses;
}

static void visit_header(walk_t *walk, LLVMValueRef function) {
    tape_t *tape = &walk->tape;
    visit_object(walk, function, LLVMGetFirstBasicBlock(function) != NULL);
    // A function that has lost its personality keeps placeholders, which are not content.
    size_t first = tape->count;
    visit_printed_operands(walk, function);
    uint64_t operands = hash_words(tape->words + first, tape->count - first, 0);
    tape->count = first;
    tape_note(tape, operands);
    tape->totals->unhashable |=
        LLVMHasPrefixData(function) || LLVMHasPrologueData(function) ||
        (LLVMHasPersonalityFn(function) && !LLVMIsAGlobalValue(LLVMGetPersonalityFn(function)));
    tape_note(tape, LLVMGetFunctionCallConv(function));
    note_text(tape, LLVMGetGC(function));
    tape_attributes(tape, function, LLVMCountParams(function), false);
}

static void visit_rest(walk_t *walk, LLVMModuleRef module) {
    tape_t *tape = &walk->tape;
    for (LLVMValueRef at = LLVMGetFirstGlobal(module); at; at = LLVMGetNextGlobal(at)) {
        visit_object(walk, at, false);
        tape_operands(tape, at);
        tape_note(tape, LLVMIsGlobalConstant(at) != 0);
        tape_note(tape, LLVMIsExternallyInitialized(at) != 0);
        tape_note(tape, LLVMGetThreadLocalMode(at));
    }
    for (LLVMValueRef at = LLVMGetFirstGlobalAlias(module); at; at = LLVMGetNextGlobalAlias(at)) {
        visit_global(walk, at, false);
        visit_printed_operands(walk, at);
    }
    for (LLVMValueRef at = LLVMGetFirstGlobalIFunc(module); at; at = LLVMGetNextGlobalIFunc(at)) {
        visit_global(walk, at, false);
        visit_printed_operands(walk, at);
    }
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        if (LLVMGetFirstBasicBlock(at)) {
            tape_address(tape, WORD_NOTE, at);
        }
    }
    size_t size = 0;
    for (LLVMNamedMDNodeRef at = LLVMGetFirstNamedMetadata(module); at;
         at = LLVMGetNextNamedMetadata(at)) {
        const char *name = LLVMGetNamedMetadataName(at, &size);
        tape_address(tape, WORD_NOTE, at);
        tape_note(tape, LLVMGetNamedMetadataNumOperands(module, name));
    }
    note_text(tape, LLVMGetModuleInlineAsm(module, &size));
}

// Leaves them as probe_skeleton() does, so that passes cannot tell whether that was called.
static void relink_initialisers(LLVMModuleRef module) {
    for (LLVMValueRef at = LLVMGetFirstGlobal(module); at; at = LLVMGetNextGlobal(at)) {
        LLVMValueRef initialiser = LLVMGetInitializer(at);
        if (initialiser) {
            LLVMSetOperand(at, 0, initialiser);
        }
    }
}

// Ends a tape. `old` is the entry that had the same hash before, if any.
static part_t *finish(walk_t *walk, scanned_t *old) {
    part_t *part = old ? old->part : NULL;
    if (part) {
        old->part = NULL;
    } else if (walk->before && TAPE_KNOWS_THIS_LLVM) {
        part = part_of(&walk->tape);
    }
    walk->tape.count = walk->tape.locals = 0;
    return part;
}

static void visit_function(walk_t *walk, LLVMValueRef function) {
    change_scan_t *scan = walk->scan;
    tape_t *tape = &walk->tape;
    visit_header(walk, function);
    scan->headers = hash_words(tape->words, tape->count, scan->headers);
    if (!walk->before) {
        tape_relink_body(tape, function);
        tape->count = 0;
        return;
    }
    uint64_t instructions = scan->totals.instructions;
    tape_body(tape, function);
    uint64_t hash = hash_words(tape->words, tape->count, 0);
    scan->whole = hash_words(&hash, 1, scan->whole);
    scanned_t *old = scanned_find(&walk->before->bodies, hash);
    add_entry(&scan->bodies,
              (scanned_t){hash, function, .size = scan->totals.instructions - instructions,
                          .part = finish(walk, old)});
}

static int compare_entries(const void *a, const void *b) {
    uint64_t left = ((const scanned_t *)a)->hash;
    uint64_t right = ((const scanned_t *)b)->hash;
    return (left > right) - (left < right);
}

static void sort_entries(scanned_list_t *entries) {
    if (entries->count > 1) {
        qsort(entries->at, entries->count, sizeof(scanned_t), compare_entries);
    }
}

scanned_t *scanned_find(const scanned_list_t *entries, uint64_t hash) {
    scanned_t key = {.hash = hash};
    return entries->count ? bsearch(&key, entries->at, entries->count, sizeof key, compare_entries)
                          : NULL;
}

static void clear(change_scan_t *scan) {
    for (size_t i = 0; i < scan->bodies.count; i++) {
        free(scan->bodies.at[i].part);
    }
    free(scan->rest.part);
    *scan = (change_scan_t){scan->bodies, scan->names};
    scan->bodies.count = scan->names.count = 0;
}

void change_scan_take(change_scan_t *scan, change_scan_t *before, const context_t *context,
                      LLVMModuleRef module, unsigned probes) {
    clear(scan);
    walk_t walk = {
        scan, before, {.probes = probes, .standard_kinds = context->kinds, &scan->totals}};
    visit_rest(&walk, module);
    uint64_t hash = hash_words(walk.tape.words, walk.tape.count, 0);
    scan->headers = scan->whole = scan->rest.hash = hash;
    scan->rest.part = finish(&walk, before && before->rest.hash == hash ? &before->rest : NULL);
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        visit_function(&walk, at);
    }
    relink_initialisers(module);
    if (probes & PROBE_INSTRUCTIONS && probe_instructions(module)) {
        scan->totals.unhashable = true;
    }
    scan->dead_block_addresses = scan->totals.block_addresses > 0 && has_dead_block_address(module);
    sort_entries(&scan->bodies);
    sort_entries(&scan->names);
    free(walk.tape.words);
}

void change_scan_relink(change_scan_t *scan, const context_t *context, LLVMModuleRef module) {
    change_scan_take(scan, NULL, context, module, 0);
}

void change_scan_release(change_scan_t *scan) {
    clear(scan);
    free(scan->bodies.at);
    free(scan->names.at);
    *scan = (change_scan_t){0};
}
