#include "worker/identity/tape.h"

enum { FEW_ATTRIBUTES = 64, OPCODE_LIMIT = 128, PROFILE_KIND = 2 };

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

static void add_text(tape_t *tape, slice_t text) {
    tape_number(tape, text.size);
    for (size_t i = 0; i < text.size; i++) {
        tape_number(tape, (unsigned char)text.data[i]);
    }
}

static void add_expression(tape_t *tape, LLVMValueRef expression) {
    LLVMOpcode opcode = LLVMGetConstOpcode(expression);
    tape_number(tape, opcode);
    SCOPED_TEXT head = NULL;
    const char *unreadable = NULL;
    if (opcode == LLVMGetElementPtr) {
        tape_address(tape, WORD_TYPE, LLVMGetGEPSourceElementType(expression));
        tape_number(tape, LLVMGEPGetNoWrapFlags(expression));
        head = tape->probes & PROBE_RANGES ? probe_expression(expression) : NULL;
        unreadable = head ? strstr(head, "inrange") : NULL;
        tape->totals->probes |= unreadable ? PROBE_RANGES : 0;
    } else if (opcode >= LLVMAdd && opcode <= LLVMXor) {
        head = probe_expression(expression);
        unreadable = head;
    } else if (opcode == LLVMShuffleVector) {
        tape->totals->unhashable = true;
    }
    add_text(tape, slice_of(unreadable));
}

static void add_operands(tape_t *tape, LLVMValueRef user, bool relink);

// Spelt out, since a constant can be freed, and its address given to another.
static void add_compound(tape_t *tape, LLVMValueRef constant, LLVMValueKind kind) {
    tape_number(tape, kind);
    tape_address(tape, WORD_TYPE, LLVMTypeOf(constant));
    if (kind == LLVMConstantExprValueKind) {
        add_expression(tape, constant);
    }
    size_t first = tape->count;
    // A constant's operand set to itself stays uniqued, but an assertion forbids the call.
    add_operands(tape, constant, !OPTFLEET_LLVM_ASSERTS);
    if (kind == LLVMBlockAddressValueKind) {
        // Its block may be another function's, which only the whole module can tell.
        for (size_t i = first; i < tape->count; i++) {
            tape->words[i] = word_of(WORD_NOTE, word_address(tape->words[i]));
        }
        tape_address(tape, WORD_VALUE, constant);
        tape->totals->block_addresses++;
    }
}

static inline void add_operand(tape_t *tape, LLVMValueRef operand) {
    LLVMValueKind kind = LLVMGetValueKind(operand);
    if (kind == LLVMInstructionValueKind || kind == LLVMBasicBlockValueKind ||
        kind == LLVMArgumentValueKind) {
        tape_address(tape, WORD_LOCAL, operand);
    } else if (is_compound_constant(kind)) {
        add_compound(tape, operand, kind);
    } else {
        tape_address(tape, WORD_VALUE, operand);
    }
}

static void add_operands(tape_t *tape, LLVMValueRef user, bool relink) {
    unsigned count = (unsigned)LLVMGetNumOperands(user);
    tape_number(tape, count);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef operand = LLVMGetOperand(user, i);
        if (!operand) { // only in invalid IR
            tape->totals->unhashable = true;
            continue;
        }
        if (relink) {
            LLVMSetOperand(user, i, operand);
        }
        add_operand(tape, operand);
    }
}

void tape_operands(tape_t *tape, LLVMValueRef user) {
    add_operands(tape, user, true);
}

void tape_attributes(tape_t *tape, LLVMValueRef owner, unsigned parameters, bool is_call) {
    LLVMAttributeRef few[FEW_ATTRIBUTES];
    // The function's own index is -1, the result's 0, and the parameters' start at 1.
    for (unsigned index = (unsigned)LLVMAttributeFunctionIndex; index != parameters + 1; index++) {
        unsigned count = is_call ? LLVMGetCallSiteAttributeCount(owner, index)
                                 : LLVMGetAttributeCountAtIndex(owner, index);
        tape_number(tape, count);
        if (count == 0) {
            continue;
        }
        LLVMAttributeRef *all = count > FEW_ATTRIBUTES ? memory_new(count, sizeof(void *)) : few;
        (is_call ? LLVMGetCallSiteAttributes : LLVMGetAttributesAtIndex)(owner, index, all);
        for (unsigned i = 0; i < count; i++) {
            tape_address(tape, WORD_ATTRIBUTE, all[i]);
        }
        if (all != few) {
            free(all);
        }
    }
}

void tape_metadata(tape_t *tape, LLVMValueRef owner,
                   LLVMValueMetadataEntry *(*copy)(LLVMValueRef, size_t *)) {
    size_t count = 0;
    LLVMValueMetadataEntry *entries = copy(owner, &count);
    tape_number(tape, count);
    for (unsigned i = 0; i < count; i++) {
        unsigned kind = LLVMValueMetadataEntriesGetKind(entries, i);
        tape->totals->content |= kind == PROFILE_KIND ? HOLDS_PROFILE : 0;
        tape->totals->unhashable |= kind >= tape->standard_kinds;
        tape_number(tape, kind);
        tape_address(tape, WORD_METADATA, LLVMValueMetadataEntriesGetMetadata(entries, i));
    }
    LLVMDisposeValueMetadataEntries(entries);
}

static void add_fast_math(tape_t *tape, LLVMValueRef instruction) {
    if (LLVMCanValueUseFastMathFlags(instruction)) {
        tape_number(tape, LLVMGetFastMathFlags(instruction));
    }
}

static void add_scope(tape_t *tape, LLVMValueRef atomic) {
    tape->totals->content |= HOLDS_ATOMIC;
    tape_number(tape, LLVMIsAtomicSingleThread(atomic) != 0);
}

static void add_access(tape_t *tape, LLVMValueRef instruction, LLVMAtomicOrdering ordering) {
    // An alignment is a power of two up to 2^32, which this getter gives as 0.
    uint64_t alignment = LLVMGetAlignment(instruction);
    tape_number(tape, (uint64_t)ordering << 34 | alignment << 1 | !!LLVMGetVolatile(instruction));
    if (ordering != LLVMAtomicOrderingNotAtomic) {
        add_scope(tape, instruction);
    }
}

static void add_bundles(tape_t *tape, LLVMValueRef call) {
    unsigned count = LLVMGetNumOperandBundles(call);
    tape_number(tape, count);
    for (unsigned i = 0; i < count; i++) {
        LLVMOperandBundleRef bundle = LLVMGetOperandBundleAtIndex(call, i);
        slice_t tag = {0};
        tag.data = LLVMGetOperandBundleTag(bundle, &tag.size);
        add_text(tape, tag);
        tape_number(tape, LLVMGetNumOperandBundleArgs(bundle));
        LLVMDisposeOperandBundle(bundle);
    }
}

static void note_if_indirect(tape_t *tape, LLVMValueRef call, LLVMTypeRef type) {
    LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(call));
    if (!callee || LLVMGlobalGetValueType(callee) != type) {
        tape->totals->content |= HOLDS_INDIRECT_CALL;
    }
}

static void add_call(tape_t *tape, LLVMValueRef call, LLVMOpcode opcode) {
    LLVMTypeRef type = LLVMGetCalledFunctionType(call);
    note_if_indirect(tape, call, type);
    unsigned arguments = LLVMGetNumArgOperands(call);
    tape_address(tape, WORD_TYPE, type);
    tape_number(tape, (uint64_t)LLVMGetInstructionCallConv(call) << 32 | arguments);
    add_bundles(tape, call);
    tape_attributes(tape, call, arguments, true);
    if (opcode == LLVMCall) {
        tape_number(tape, LLVMGetTailCallKind(call));
        add_fast_math(tape, call);
    }
}

// The lists that are not among an instruction's operands.
static void add_list(tape_t *tape, LLVMValueRef instruction, LLVMOpcode opcode) {
    if (opcode == LLVMPHI) {
        for (unsigned i = LLVMCountIncoming(instruction); i-- > 0;) {
            tape_address(tape, WORD_LOCAL, LLVMGetIncomingBlock(instruction, i));
        }
        add_fast_math(tape, instruction);
    } else if (opcode == LLVMSwitch) {
#if LLVM_VERSION_MAJOR >= 22
        for (unsigned i = LLVMGetNumSuccessors(instruction); i-- > 1;) {
            tape_address(tape, WORD_VALUE, LLVMGetSwitchCaseValue(instruction, i));
        }
#endif
    } else if (opcode == LLVMShuffleVector) {
        tape_number(tape, LLVMGetNumMaskElements(instruction));
        for (unsigned i = LLVMGetNumMaskElements(instruction); i-- > 0;) {
            tape_number(tape, (unsigned)LLVMGetMaskValue(instruction, i));
        }
    } else {
        tape_number(tape, LLVMGetNumIndices(instruction));
        for (unsigned i = LLVMGetNumIndices(instruction); i-- > 0;) {
            tape_number(tape, LLVMGetIndices(instruction)[i]);
        }
    }
}

// What an instruction holds besides its operands.
static void add_details(tape_t *tape, LLVMValueRef instruction, LLVMOpcode opcode) {
    switch (opcode) {
    case LLVMLoad:
    case LLVMStore:
        add_access(tape, instruction, LLVMGetOrdering(instruction));
        break;
    case LLVMAdd:
    case LLVMSub:
    case LLVMMul:
    case LLVMShl:
    case LLVMTrunc:
        tape_number(tape, (LLVMGetNUW(instruction) ? 2U : 0U) | !!LLVMGetNSW(instruction));
        break;
    case LLVMUDiv:
    case LLVMSDiv:
    case LLVMLShr:
    case LLVMAShr:
        tape_number(tape, LLVMGetExact(instruction) != 0);
        break;
    case LLVMOr:
        tape_number(tape, LLVMGetIsDisjoint(instruction) != 0);
        break;
    case LLVMZExt:
    case LLVMUIToFP:
        tape_number(tape, LLVMGetNNeg(instruction) != 0);
        break;
    case LLVMICmp:
        tape_number(tape, LLVMGetICmpPredicate(instruction));
#if LLVM_VERSION_MAJOR >= 21
        tape_number(tape, LLVMGetICmpSameSign(instruction) != 0);
#endif
        break;
    case LLVMFCmp:
        tape_number(tape, LLVMGetFCmpPredicate(instruction));
        add_fast_math(tape, instruction);
        break;
    case LLVMGetElementPtr:
        tape_address(tape, WORD_TYPE, LLVMGetGEPSourceElementType(instruction));
        tape_number(tape, LLVMGEPGetNoWrapFlags(instruction));
        break;
    case LLVMAlloca:
        tape_address(tape, WORD_TYPE, LLVMGetAllocatedType(instruction));
        tape_number(tape, LLVMGetAlignment(instruction));
        break;
    case LLVMCall:
    case LLVMInvoke:
    case LLVMCallBr:
        add_call(tape, instruction, opcode);
        break;
    case LLVMPHI:
    case LLVMSwitch:
    case LLVMShuffleVector:
    case LLVMExtractValue:
    case LLVMInsertValue:
        add_list(tape, instruction, opcode);
        break;
    case LLVMLandingPad:
        tape_number(tape, LLVMIsCleanup(instruction) != 0);
        break;
    case LLVMAtomicRMW:
        tape_number(tape, LLVMGetAtomicRMWBinOp(instruction));
        add_access(tape, instruction, LLVMGetOrdering(instruction));
        break;
    case LLVMAtomicCmpXchg:
        tape_number(tape, LLVMGetCmpXchgFailureOrdering(instruction));
        tape_number(tape, LLVMGetWeak(instruction) != 0);
        add_access(tape, instruction, LLVMGetCmpXchgSuccessOrdering(instruction));
        break;
    case LLVMFence:
        tape_number(tape, LLVMGetOrdering(instruction));
        add_scope(tape, instruction);
        break;
    case LLVMCatchSwitch:
        tape_number(tape, LLVMGetNumHandlers(instruction));
        break;
    case LLVMBr:
        break;
    default:
        add_fast_math(tape, instruction);
        break;
    }
}

static inline void define(tape_t *tape, const void *local) {
    tape->locals++;
    tape_address(tape, WORD_LOCAL, local);
}

static inline void add_instruction(tape_t *tape, LLVMValueRef instruction) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    bool has_metadata = LLVMHasMetadata(instruction);
    tape->totals->instructions++;
    tape->totals->content |= OPCODE_CONTENT[opcode % OPCODE_LIMIT];
    tape_number(tape, (uint64_t)opcode << 1 | has_metadata);
    define(tape, instruction);
    tape_address(tape, WORD_TYPE, LLVMTypeOf(instruction));
    add_operands(tape, instruction, true);
    add_details(tape, instruction, opcode);
    if (has_metadata) {
        tape_metadata(tape, instruction, LLVMInstructionGetAllMetadataOtherThanDebugLoc);
    }
}

// An instruction starts with a number, and a block with a local.
void tape_body(tape_t *tape, LLVMValueRef function) {
    LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function);
    for (unsigned i = block ? LLVMCountParams(function) : 0; i-- > 0;) {
        define(tape, LLVMGetParam(function, i));
    }
    for (; block; block = LLVMGetNextBasicBlock(block)) {
        define(tape, block);
        for (LLVMValueRef instruction = LLVMGetFirstInstruction(block); instruction;
             instruction = LLVMGetNextInstruction(instruction)) {
            add_instruction(tape, instruction);
        }
    }
}

static inline void relink_instruction(tape_t *tape, LLVMValueRef instruction) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    tape->totals->instructions++;
    tape->totals->content |= OPCODE_CONTENT[opcode % OPCODE_LIMIT];
    if (opcode == LLVMCall || opcode == LLVMInvoke || opcode == LLVMCallBr) {
        note_if_indirect(tape, instruction, LLVMGetCalledFunctionType(instruction));
    }
    for (unsigned i = 0, count = (unsigned)LLVMGetNumOperands(instruction); i < count; i++) {
        LLVMValueRef operand = LLVMGetOperand(instruction, i);
        LLVMSetOperand(instruction, i, operand);
        if (operand && is_compound_constant(LLVMGetValueKind(operand))) {
            add_operand(tape, operand);
        }
    }
}

void tape_relink_body(tape_t *tape, LLVMValueRef function) {
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block)) {
        for (LLVMValueRef instruction = LLVMGetFirstInstruction(block); instruction;
             instruction = LLVMGetNextInstruction(instruction)) {
            relink_instruction(tape, instruction);
        }
    }
}
