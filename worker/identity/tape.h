// A function, or a module's variables, as a run of words: all that LLVM's C API can read of it.
//
// A word is a number, or the address of something in the module's context, so tapes compare only
// within one context. Each list on a tape comes with its length or an end mark. So a tape can be
// read in only one way, and equal tapes mean equal content.
#ifndef WORKER_IDENTITY_TAPE_H
#define WORKER_IDENTITY_TAPE_H

#include "worker/identity/probe.h"

#include <llvm-c/Core.h>
#include <llvm/Config/llvm-config.h>

// Whether a tape has every property of an instruction. LLVM 20 has the flag samesign but no way to
// read it, and a later release may add others. Without this, steps are slower and still exact.
#define TAPE_KNOWS_THIS_LLVM (LLVM_VERSION_MAJOR != 20 && LLVM_VERSION_MAJOR <= 22)

// The kind is in the low bits, which are zero in each of LLVM's addresses.
typedef uint64_t word_t;

typedef enum {
    WORD_NUMBER,
    WORD_NOTE,  // shows a change, and is no part of an id
    WORD_LOCAL, // an argument, block or instruction
    WORD_VALUE, // any other value, unless it is a constant made of others
    WORD_TYPE,
    WORD_ATTRIBUTE,
    WORD_METADATA,
} word_kind_t;

enum { WORD_KIND_BITS = 3, WORD_KIND_MASK = (1 << WORD_KIND_BITS) - 1 };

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

    // These follow from the module's globals and flags.
    HOLDS_ALIAS = 1 << 8,
    HOLDS_ASSUMPTION = 1 << 9,
    HOLDS_CFI_FLAG = 1 << 10,
    HOLDS_COLLECTOR = 1 << 11,
    HOLDS_CONSTANT_QUERY = 1 << 12,
    HOLDS_COROUTINE = 1 << 13,
    HOLDS_COROUTINE_CALL = 1 << 14,
    HOLDS_EXPECTATION = 1 << 15,
    HOLDS_EXPERIMENTAL = 1 << 16,
    HOLDS_EXTERNAL_COPY = 1 << 17, // a global that is available_externally
    HOLDS_INSTRUMENTATION = 1 << 18,
    HOLDS_MATRIX = 1 << 19,
    HOLDS_OTHER_TARGET = 1 << 20, // than x86-64
    HOLDS_SQUARE_ROOT = 1 << 21,
    HOLDS_TYPE_TEST = 1 << 22,
    HOLDS_UNNAMED_GLOBAL = 1 << 23,
};

// What has been seen on the way.
typedef struct {
    uint64_t instructions;
    uint64_t block_addresses;
    unsigned content; // HOLDS_*
    unsigned probes;  // those that found something
    bool unhashable;  // something that the words do not fully describe
} totals_t;

typedef struct {
    word_t *words;
    size_t count;
    size_t capacity;
    size_t locals; // how many it defines
    unsigned probes;
    unsigned standard_kinds; // of metadata; the numbers of any others vary with the context
    totals_t *totals;
} tape_t;

static inline word_kind_t word_kind(word_t word) {
    return (word_kind_t)(word & WORD_KIND_MASK);
}

static inline void *word_address(word_t word) {
    return (void *)(uintptr_t)(word & ~(word_t)WORD_KIND_MASK); // NOLINT(performance-no-int-to-ptr)
}

static inline word_t word_of(word_kind_t kind, const void *address) {
    return (uintptr_t)address | kind;
}

static inline void tape_word(tape_t *tape, word_t word) {
    if (tape->count == tape->capacity) {
        size_t capacity = tape->capacity;
        tape->words = memory_grow(tape->words, &capacity, tape->count + 1024, sizeof word);
        tape->capacity = capacity;
    }
    tape->words[tape->count++] = word;
}

// `number` is below 2^61.
static inline void tape_number(tape_t *tape, uint64_t number) {
    tape_word(tape, number << WORD_KIND_BITS | WORD_NUMBER);
}

static inline void tape_note(tape_t *tape, uint64_t note) {
    tape_word(tape, note << WORD_KIND_BITS | WORD_NOTE);
}

static inline void tape_address(tape_t *tape, word_kind_t kind, const void *address) {
    tape_word(tape, word_of(kind, address));
}

static inline bool is_compound_constant(LLVMValueKind kind) {
    return kind == LLVMConstantExprValueKind || kind == LLVMConstantArrayValueKind ||
           kind == LLVMConstantStructValueKind || kind == LLVMConstantVectorValueKind ||
           kind == LLVMBlockAddressValueKind;
}

// These two also set each operand to itself, which moves it to the front of its use-list.
void tape_operands(tape_t *tape, LLVMValueRef user);
void tape_body(tape_t *tape, LLVMValueRef function);

// Only that, and a totals without HOLDS_PROFILE, or the HOLDS_ATOMIC of loads and stores.
void tape_relink_body(tape_t *tape, LLVMValueRef function);

void tape_attributes(tape_t *tape, LLVMValueRef owner, unsigned parameters, bool is_call);
void tape_metadata(tape_t *tape, LLVMValueRef owner,
                   LLVMValueMetadataEntry *(*copy)(LLVMValueRef, size_t *));

#endif
