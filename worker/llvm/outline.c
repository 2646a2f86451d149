#include "worker/llvm/outline.h"

#include "common/base/memory.h"

#include <ctype.h>
#include <llvm-c/Comdat.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    WORDS_PER_ROUND = 1024,
    FEW_ATTRIBUTES = 64,
    OPCODE_LIMIT = 128,
    PROFILE_KIND = 2,
    CACHE_LINE_BYTES = 64,
};

static const uint8_t OPCODE_CONTENT[OPCODE_LIMIT] = {
    [LLVMAlloca] = HOLDS_ALLOCA,
    [LLVMSDiv] = HOLDS_DIVISION,
    [LLVMUDiv] = HOLDS_DIVISION,
    [LLVMFCmp] = HOLDS_FLOAT_TO_INTEGER,
    [LLVMFPToSI] = HOLDS_FLOAT_TO_INTEGER,
    [LLVMFPToUI] = HOLDS_FLOAT_TO_INTEGER,
    [LLVMFence] = HOLDS_ATOMIC,
    [LLVMInvoke] = HOLDS_INVOKE,
    [LLVMSwitch] = HOLDS_SWITCH,
};

typedef struct {
    outline_t *outline;
    size_t count;
    uint64_t words[WORDS_PER_ROUND];
} walk_t;

// Replaces the words by their hash.
static void fold(walk_t *walk) {
    walk->words[0] = XXH3_64bits(walk->words, walk->count * sizeof(uint64_t));
    walk->count = 1;
}

static inline void add(walk_t *walk, uint64_t word) {
    walk->words[walk->count++] = word;
    if (walk->count == WORDS_PER_ROUND) {
        fold(walk);
    }
}

static inline void add_address(walk_t *walk, const void *address) {
    add(walk, (uintptr_t)address);
}

static void add_text(walk_t *walk, const char *text) {
    add(walk, text ? XXH3_64bits(text, strlen(text)) : 0);
}

// Returns the hash of what was added since the last call.
static uint64_t finish(walk_t *walk) {
    fold(walk);
    walk->count = 0;
    return walk->words[0];
}

static void mark(marks_t *marks, uint64_t hash, LLVMValueRef value) {
    marks->at = memory_grow(marks->at, &marks->capacity, marks->count + 1, sizeof(mark_t));
    marks->at[marks->count++] = (mark_t){hash, value};
}

static inline void add_place(walk_t *walk, const void *address) {
    places_t *places = &walk->outline->places;
    if (places->count == places->capacity) {
        places->at = memory_grow(places->at, &places->capacity, places->count + 1, sizeof(char *));
    }
    places->at[places->count++] = address;
    add_address(walk, address);
}

static bool is_compound_constant(LLVMValueKind kind) {
    return kind == LLVMConstantExprValueKind || kind == LLVMConstantArrayValueKind ||
           kind == LLVMConstantStructValueKind || kind == LLVMConstantVectorValueKind ||
           kind == LLVMBlockAddressValueKind;
}

// A constant can be freed, and its address given to another with the same operands.
static void add_constant(walk_t *walk, LLVMValueRef constant, LLVMValueKind kind) {
    add_address(walk, LLVMTypeOf(constant));
    if (kind == LLVMConstantExprValueKind) {
        LLVMOpcode opcode = LLVMGetConstOpcode(constant);
        add(walk, opcode);
        if (opcode == LLVMGetElementPtr) {
            add_address(walk, LLVMGetGEPSourceElementType(constant));
            add(walk, LLVMGEPGetNoWrapFlags(constant));
        }
    }
    walk->outline->block_addresses += kind == LLVMBlockAddressValueKind;
}

static void visit_operands(walk_t *walk, LLVMValueRef user, bool relink) {
    unsigned count = (unsigned)LLVMGetNumOperands(user);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef operand = LLVMGetOperand(user, i);
        add_address(walk, operand);
        if (!operand) {
            continue;
        }
        if (relink) {
            LLVMSetOperand(user, i, operand);
        }
        LLVMValueKind kind = LLVMGetValueKind(operand);
        if (is_compound_constant(kind)) {
            add_constant(walk, operand, kind);
            // A constant's operand set to itself stays uniqued, but an assertion forbids the call.
            visit_operands(walk, operand, !OPTFLEET_LLVM_ASSERTS);
        }
    }
}

static void add_attributes(walk_t *walk, LLVMValueRef owner, unsigned parameters, bool is_call) {
    LLVMAttributeRef few[FEW_ATTRIBUTES];
    // The function's own index is -1, the result's 0, and the parameters' start at 1.
    for (unsigned index = (unsigned)LLVMAttributeFunctionIndex; index != parameters + 1; index++) {
        unsigned count = is_call ? LLVMGetCallSiteAttributeCount(owner, index)
                                 : LLVMGetAttributeCountAtIndex(owner, index);
        if (count == 0) {
            continue;
        }
        LLVMAttributeRef *all = count > FEW_ATTRIBUTES ? memory_new(count, sizeof(void *)) : few;
        (is_call ? LLVMGetCallSiteAttributes : LLVMGetAttributesAtIndex)(owner, index, all);
        add(walk, index);
        for (unsigned i = 0; i < count; i++) {
            add_address(walk, all[i]);
        }
        if (all != few) {
            free(all);
        }
    }
}

static void add_metadata(walk_t *walk, LLVMValueRef owner,
                         LLVMValueMetadataEntry *(*copy)(LLVMValueRef, size_t *)) {
    size_t count = 0;
    LLVMValueMetadataEntry *entries = copy(owner, &count);
    for (unsigned i = 0; i < count; i++) {
        unsigned kind = LLVMValueMetadataEntriesGetKind(entries, i);
        walk->outline->content |= kind == PROFILE_KIND ? HOLDS_PROFILE : 0;
        add(walk, kind);
        add_address(walk, LLVMValueMetadataEntriesGetMetadata(entries, i));
    }
    LLVMDisposeValueMetadataEntries(entries);
}

static void add_fast_math(walk_t *walk, LLVMValueRef instruction) {
    if (LLVMCanValueUseFastMathFlags(instruction)) {
        add(walk, LLVMGetFastMathFlags(instruction));
    }
}

static void add_access(walk_t *walk, LLVMValueRef instruction, LLVMAtomicOrdering ordering) {
    walk->outline->content |= ordering != LLVMAtomicOrderingNotAtomic ? HOLDS_ATOMIC : 0;
    add(walk, (uint64_t)LLVMGetAlignment(instruction) << 8 | (uint64_t)ordering << 1 |
                  (LLVMGetVolatile(instruction) != 0));
}

static void add_call(walk_t *walk, LLVMValueRef call, LLVMOpcode opcode) {
    LLVMTypeRef type = LLVMGetCalledFunctionType(call);
    LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(call));
    if (!callee || LLVMGlobalGetValueType(callee) != type) {
        walk->outline->content |= HOLDS_INDIRECT_CALL;
    }
    add_address(walk, type);
    add(walk, LLVMGetInstructionCallConv(call));
    add(walk, LLVMGetNumOperandBundles(call));
    add_attributes(walk, call, LLVMGetNumArgOperands(call), true);
    if (opcode == LLVMCall) {
        add(walk, LLVMGetTailCallKind(call));
        add_fast_math(walk, call);
    }
}

// What an instruction holds besides its operands.
static void add_details(walk_t *walk, LLVMValueRef instruction, LLVMOpcode opcode) {
    switch (opcode) {
    case LLVMLoad:
    case LLVMStore:
        add_access(walk, instruction, LLVMGetOrdering(instruction));
        break;
    case LLVMAdd:
    case LLVMSub:
    case LLVMMul:
    case LLVMShl:
    case LLVMTrunc:
        add(walk, (LLVMGetNUW(instruction) ? 2U : 0U) | (LLVMGetNSW(instruction) ? 1U : 0U));
        break;
    case LLVMUDiv:
    case LLVMSDiv:
    case LLVMLShr:
    case LLVMAShr:
        add(walk, LLVMGetExact(instruction) != 0);
        break;
    case LLVMOr:
        add(walk, LLVMGetIsDisjoint(instruction) != 0);
        break;
    case LLVMZExt:
    case LLVMUIToFP:
        add(walk, LLVMGetNNeg(instruction) != 0);
        break;
    case LLVMICmp:
        add(walk, LLVMGetICmpPredicate(instruction));
#if LLVM_VERSION_MAJOR >= 21
        add(walk, LLVMGetICmpSameSign(instruction) != 0);
#endif
        break;
    case LLVMFCmp:
        add(walk, LLVMGetFCmpPredicate(instruction));
        add_fast_math(walk, instruction);
        break;
    case LLVMGetElementPtr:
        add_address(walk, LLVMGetGEPSourceElementType(instruction));
        add(walk, LLVMGEPGetNoWrapFlags(instruction));
        break;
    case LLVMAlloca:
        add_address(walk, LLVMGetAllocatedType(instruction));
        add(walk, LLVMGetAlignment(instruction));
        break;
    case LLVMCall:
    case LLVMInvoke:
    case LLVMCallBr:
        add_call(walk, instruction, opcode);
        break;
    case LLVMPHI:
        for (unsigned i = LLVMCountIncoming(instruction); i-- > 0;) {
            add_address(walk, LLVMGetIncomingBlock(instruction, i));
        }
        add_fast_math(walk, instruction);
        break;
#if LLVM_VERSION_MAJOR >= 22
    case LLVMSwitch:
        for (unsigned i = LLVMGetNumSuccessors(instruction); i-- > 1;) {
            add_address(walk, LLVMGetSwitchCaseValue(instruction, i));
        }
        break;
#endif
    case LLVMExtractValue:
    case LLVMInsertValue:
        for (unsigned i = LLVMGetNumIndices(instruction); i-- > 0;) {
            add(walk, LLVMGetIndices(instruction)[i]);
        }
        break;
    case LLVMShuffleVector:
        for (unsigned i = LLVMGetNumMaskElements(instruction); i-- > 0;) {
            add(walk, (unsigned)LLVMGetMaskValue(instruction, i));
        }
        break;
    case LLVMLandingPad:
        add(walk, LLVMIsCleanup(instruction) != 0);
        break;
    case LLVMAtomicRMW:
        add(walk, LLVMGetAtomicRMWBinOp(instruction));
        add_access(walk, instruction, LLVMGetOrdering(instruction));
        break;
    case LLVMAtomicCmpXchg:
        add(walk, LLVMGetCmpXchgFailureOrdering(instruction));
        add(walk, LLVMGetWeak(instruction) != 0);
        add_access(walk, instruction, LLVMGetCmpXchgSuccessOrdering(instruction));
        break;
    case LLVMFence:
        add(walk, LLVMGetOrdering(instruction));
        break;
    case LLVMBr:
        break;
    default:
        add_fast_math(walk, instruction);
        break;
    }
}

static void visit_body(walk_t *walk, LLVMValueRef function) {
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block)) {
        add_place(walk, block);
        for (LLVMValueRef instruction = LLVMGetFirstInstruction(block); instruction;
             instruction = LLVMGetNextInstruction(instruction)) {
            LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
            walk->outline->instructions++;
            walk->outline->content |= OPCODE_CONTENT[opcode % OPCODE_LIMIT];
            add_place(walk, instruction);
            add(walk, (uint64_t)opcode << 56 ^ (uintptr_t)LLVMTypeOf(instruction));
            visit_operands(walk, instruction, true);
            add_details(walk, instruction, opcode);
            if (LLVMHasMetadata(instruction)) {
                add_metadata(walk, instruction, LLVMInstructionGetAllMetadataOtherThanDebugLoc);
            }
        }
    }
}

static bool has_dead_constant_user(LLVMValueRef value) {
    for (LLVMUseRef use = LLVMGetFirstUse(value); use; use = LLVMGetNextUse(use)) {
        LLVMValueRef user = LLVMGetUser(use);
        if (is_compound_constant(LLVMGetValueKind(user)) &&
            (!LLVMGetFirstUse(user) || has_dead_constant_user(user))) {
            return true;
        }
    }
    return false;
}

static bool has_dead_block_address(LLVMModuleRef module) {
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(at); block;
             block = LLVMGetNextBasicBlock(block)) {
            if (has_dead_constant_user(LLVMBasicBlockAsValue(block))) {
                return true;
            }
        }
    }
    return false;
}

static void visit_global(walk_t *walk, LLVMValueRef global, bool has_body) {
    outline_t *outline = walk->outline;
    slice_t name = {0};
    name.data = LLVMGetValueName2(global, &name.size);
    uint64_t name_hash = XXH3_64bits(name.data, name.size);
    bool numbered = name.size > 0 && isdigit((unsigned char)name.data[name.size - 1]);
    if ((has_body && name.size > 0) || (numbered && !slice_starts_with(name, "llvm."))) {
        mark(&outline->names, name_hash, global);
    }
    add_address(walk, global);
    add(walk, name_hash);
    add_address(walk, LLVMGlobalGetValueType(global));
    add(walk, LLVMGetLinkage(global));
    add(walk, LLVMGetVisibility(global));
    add(walk, LLVMGetDLLStorageClass(global));
    add(walk, LLVMGetUnnamedAddress(global));
    visit_operands(walk, global, true);
    outline->dead_constants = outline->dead_constants || has_dead_constant_user(global);
}

// Functions and variables, as opposed to aliases.
static void visit_object(walk_t *walk, LLVMValueRef object, bool has_body) {
    visit_global(walk, object, has_body);
    add(walk, LLVMGetAlignment(object));
    add_text(walk, LLVMGetSection(object));
    add_address(walk, LLVMGetComdat(object));
    add_metadata(walk, object, LLVMGlobalCopyAllMetadata);
}

static void visit_function(walk_t *walk, LLVMValueRef function) {
    visit_object(walk, function, LLVMGetFirstBasicBlock(function) != NULL);
    add(walk, LLVMGetFunctionCallConv(function));
    add_text(walk, LLVMGetGC(function));
    add_attributes(walk, function, LLVMCountParams(function), false);
    visit_body(walk, function);
}

static void visit_rest(walk_t *walk, LLVMModuleRef module) {
    for (LLVMValueRef at = LLVMGetFirstGlobal(module); at; at = LLVMGetNextGlobal(at)) {
        visit_object(walk, at, false);
        add(walk, LLVMIsGlobalConstant(at) != 0);
        add(walk, LLVMIsExternallyInitialized(at) != 0);
        add(walk, LLVMGetThreadLocalMode(at));
    }
    for (LLVMValueRef at = LLVMGetFirstGlobalAlias(module); at; at = LLVMGetNextGlobalAlias(at)) {
        visit_global(walk, at, false);
    }
    for (LLVMValueRef at = LLVMGetFirstGlobalIFunc(module); at; at = LLVMGetNextGlobalIFunc(at)) {
        visit_global(walk, at, false);
    }
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        if (LLVMGetFirstBasicBlock(at)) {
            add_address(walk, at);
        }
    }
    size_t size = 0;
    for (LLVMNamedMDNodeRef at = LLVMGetFirstNamedMetadata(module); at;
         at = LLVMGetNextNamedMetadata(at)) {
        add_address(walk, at);
        add(walk, LLVMGetNamedMetadataNumOperands(module, LLVMGetNamedMetadataName(at, &size)));
    }
    add_text(walk, LLVMGetModuleInlineAsm(module, &size));
}

static int compare_marks(const void *a, const void *b) {
    uint64_t left = ((const mark_t *)a)->hash;
    uint64_t right = ((const mark_t *)b)->hash;
    return (left > right) - (left < right);
}

static void sort_marks(marks_t *marks) {
    if (marks->count > 1) {
        qsort(marks->at, marks->count, sizeof(mark_t), compare_marks);
    }
}

bool marks_contain(const marks_t *marks, uint64_t hash) {
    return marks->count > 0 &&
           bsearch(&(mark_t){.hash = hash}, marks->at, marks->count, sizeof(mark_t), compare_marks);
}

void outline_take(outline_t *outline, LLVMModuleRef module) {
    *outline =
        (outline_t){.bodies = outline->bodies, .names = outline->names, .places = outline->places};
    outline->bodies.count = outline->names.count = outline->places.count = 0;
    walk_t walk; // not zeroed: most of its words are never used
    walk.outline = outline;
    walk.count = 0;
    visit_rest(&walk, module);
    outline->rest = finish(&walk);
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        visit_function(&walk, at);
        mark(&outline->bodies, finish(&walk), at);
    }
    add(&walk, outline->rest);
    for (size_t i = 0; i < outline->bodies.count; i++) {
        add(&walk, outline->bodies.at[i].hash);
    }
    outline->whole = finish(&walk);
    if (outline->block_addresses > 0 && has_dead_block_address(module)) {
        outline->dead_constants = true;
    }
    sort_marks(&outline->bodies);
    sort_marks(&outline->names);
}

void outline_prefetch(const outline_t *outline) {
    for (size_t i = 0; i < outline->places.count; i++) {
        // An instruction's operands lie just before it.
        __builtin_prefetch(outline->places.at[i] - CACHE_LINE_BYTES, 1, 2);
        __builtin_prefetch(outline->places.at[i], 1, 2);
        __builtin_prefetch(outline->places.at[i] + CACHE_LINE_BYTES, 1, 2);
    }
}

void outline_release(outline_t *outline) {
    free(outline->places.at);
    free(outline->bodies.at);
    free(outline->names.at);
    *outline = (outline_t){0};
}
