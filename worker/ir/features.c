#include "worker/ir/features.h"

#include <llvm/Config/llvm-config.h>

enum { OPCODE_LIMIT = 128, TOTAL_INSTRUCTIONS = 0, TOTAL_BLOCKS = 1, TOTAL_FUNCTIONS = 2 };

// The Autophase entries that are not the count of one opcode.
enum {
    MANY_PHI_INPUTS = 0,
    FEW_PHI_INPUTS,
    ONE_IN,
    ONE_IN_ONE_OUT,
    ONE_IN_TWO_OUT,
    ONE_OUT,
    TWO_IN,
    TWO_IN_ONE_OUT,
    TWO_IN_TWO_OUT,
    TWO_OUT,
    MANY_IN,
    FEW_PHIS,
    MANY_PHIS,
    NO_PHIS,
    SOME_PHIS,
    BRANCHES,
    INTEGER_CALLS,
    CRITICAL_EDGES,
    EDGES,
    CONSTANTS_32,
    CONSTANTS_64,
    ZEROES,
    ONES,
    UNCONDITIONAL_BRANCHES,
    BINARY_WITH_CONSTANT,
    MIDDLE_BLOCKS = 29,
    SMALL_BLOCKS,
    BLOCKS = 50,
    INSTRUCTIONS,
    MEMORY_INSTRUCTIONS,
    FUNCTIONS,
    PHI_INPUTS,
    UNARY_INSTRUCTIONS,
};

// clang-format off
// Zero stands for no opcode.
static const uint8_t AUTOPHASE_OPCODES[AUTOPHASE_SIZE] = {
    [BRANCHES] = LLVMBr,
    [25] = LLVMAShr, LLVMAdd, LLVMAlloca, LLVMAnd,
    [31] = LLVMBitCast, LLVMBr, LLVMCall, LLVMGetElementPtr, LLVMICmp, LLVMLShr, LLVMLoad, LLVMMul,
    LLVMOr, LLVMPHI, LLVMRet, LLVMSExt, LLVMSelect, LLVMShl, LLVMStore, LLVMSub, LLVMTrunc, LLVMXor,
    LLVMZExt,
};

// In the order of LLVM 10's opcodes. Newer ones count only toward the total.
static const uint8_t INSTCOUNT_OPCODES[INSTCOUNT_SIZE] = {
    [3] = LLVMRet, LLVMBr, LLVMSwitch, LLVMIndirectBr, LLVMInvoke, LLVMResume, LLVMUnreachable,
    LLVMCleanupRet, LLVMCatchRet, LLVMCatchSwitch, LLVMCallBr, LLVMFNeg, LLVMAdd, LLVMFAdd, LLVMSub,
    LLVMFSub, LLVMMul, LLVMFMul, LLVMUDiv, LLVMSDiv, LLVMFDiv, LLVMURem, LLVMSRem, LLVMFRem,
    LLVMShl, LLVMLShr, LLVMAShr, LLVMAnd, LLVMOr, LLVMXor, LLVMAlloca, LLVMLoad, LLVMStore,
    LLVMGetElementPtr, LLVMFence, LLVMAtomicCmpXchg, LLVMAtomicRMW, LLVMTrunc, LLVMZExt, LLVMSExt,
    LLVMFPToUI, LLVMFPToSI, LLVMUIToFP, LLVMSIToFP, LLVMFPTrunc, LLVMFPExt, LLVMPtrToInt,
    LLVMIntToPtr, LLVMBitCast, LLVMAddrSpaceCast, LLVMCleanupPad, LLVMCatchPad, LLVMICmp, LLVMFCmp,
    LLVMPHI, LLVMCall, LLVMSelect, LLVMUserOp1, LLVMUserOp2, LLVMVAArg, LLVMExtractElement,
    LLVMInsertElement, LLVMShuffleVector, LLVMExtractValue, LLVMInsertValue, LLVMLandingPad,
    LLVMFreeze,
};

static const LLVMOpcode MEMORY_OPCODES[] = {
    LLVMGetElementPtr, LLVMLoad, LLVMStore, LLVMCall, LLVMInvoke, LLVMAlloca,
};

static const LLVMOpcode UNARY_OPCODES[] = {
    LLVMAlloca, LLVMLoad, LLVMVAArg, LLVMExtractValue, LLVMFNeg, LLVMTrunc, LLVMZExt, LLVMSExt,
    LLVMFPToUI, LLVMFPToSI, LLVMUIToFP, LLVMSIToFP, LLVMFPTrunc, LLVMFPExt, LLVMPtrToInt,
    LLVMIntToPtr, LLVMBitCast, LLVMAddrSpaceCast,
};
// clang-format on

typedef struct {
    int64_t *autophase;
    int64_t opcodes[OPCODE_LIMIT];
} tally_t;

static void count_integer(int64_t *autophase, LLVMValueRef constant) {
    LLVMTypeRef type = LLVMTypeOf(constant);
    if (LLVMGetTypeKind(type) != LLVMIntegerTypeKind) {
        return; // a splat
    }
    unsigned width = LLVMGetIntTypeWidth(type);
    autophase[CONSTANTS_32] += width == 32;
    autophase[CONSTANTS_64] += width == 64;
    autophase[ZEROES] += LLVMIsNull(constant) != 0;
    autophase[ONES] += width <= 64 ? LLVMConstIntGetZExtValue(constant) == 1
                                   : constant == LLVMConstInt(type, 1, false);
}

static void count_instruction(tally_t *tally, LLVMValueRef instruction, LLVMOpcode opcode) {
    int64_t *autophase = tally->autophase;
    tally->opcodes[opcode % OPCODE_LIMIT]++;
    unsigned count = (unsigned)LLVMGetNumOperands(instruction);
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef operand = LLVMGetOperand(instruction, i);
        if (LLVMIsAConstantInt(operand)) {
            count_integer(autophase, operand);
        }
    }
#if LLVM_VERSION_MAJOR >= 22
    for (unsigned i = opcode == LLVMSwitch ? LLVMGetNumSuccessors(instruction) : 0; i > 1; i--) {
        count_integer(autophase, LLVMGetSwitchCaseValue(instruction, i - 1));
    }
#endif
    if (opcode >= LLVMAdd && opcode <= LLVMXor) {
        autophase[BINARY_WITH_CONSTANT] += LLVMIsConstant(LLVMGetOperand(instruction, 0)) ||
                                           LLVMIsConstant(LLVMGetOperand(instruction, 1));
    } else if (opcode == LLVMBr) {
        autophase[UNCONDITIONAL_BRANCHES] += count == 1;
    } else if (opcode == LLVMCall) {
        // A call whose type differs from its callee's was a call of a cast in LLVM 10.
        LLVMValueRef callee = LLVMIsAFunction(LLVMGetCalledValue(instruction));
        autophase[INTEGER_CALLS] +=
            callee && LLVMGlobalGetValueType(callee) == LLVMGetCalledFunctionType(instruction) &&
            LLVMGetTypeKind(LLVMTypeOf(instruction)) == LLVMIntegerTypeKind;
    }
}

// Stops at 3, past which no entry tells a difference.
static unsigned count_incoming_edges(LLVMBasicBlockRef block) {
    unsigned count = 0;
    for (LLVMUseRef use = LLVMGetFirstUse(LLVMBasicBlockAsValue(block)); use && count < 3;
         use = LLVMGetNextUse(use)) {
        count += LLVMIsAInstruction(LLVMGetUser(use)) != NULL;
    }
    return count;
}

static void count_edges(int64_t *autophase, LLVMBasicBlockRef block) {
    LLVMValueRef terminator = LLVMGetLastInstruction(block);
    unsigned in = count_incoming_edges(block);
    unsigned out = LLVMGetNumSuccessors(terminator);
    autophase[ONE_IN] += in == 1;
    autophase[ONE_IN_ONE_OUT] += in == 1 && out == 1;
    autophase[ONE_IN_TWO_OUT] += in == 1 && out == 2;
    autophase[ONE_OUT] += out == 1;
    autophase[TWO_IN] += in == 2;
    autophase[TWO_IN_ONE_OUT] += in == 2 && out == 1;
    autophase[TWO_IN_TWO_OUT] += in == 2 && out == 2;
    autophase[TWO_OUT] += out == 2;
    autophase[MANY_IN] += in > 2;
    autophase[EDGES] += out;
    for (unsigned i = 0; i < out && out > 1; i++) {
        autophase[CRITICAL_EDGES] += count_incoming_edges(LLVMGetSuccessor(terminator, i)) > 1;
    }
}

static void count_block(tally_t *tally, LLVMBasicBlockRef block) {
    int64_t *autophase = tally->autophase;
    int64_t size = 0;
    int64_t phis = 0;
    int64_t phi_inputs = 0;
    for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at)) {
        LLVMOpcode opcode = LLVMGetInstructionOpcode(at);
        count_instruction(tally, at, opcode);
        size++;
        if (opcode == LLVMPHI) {
            phis++;
            phi_inputs += LLVMCountIncoming(at);
        }
    }
    count_edges(autophase, block);
    autophase[MANY_PHI_INPUTS] += phi_inputs > 5;
    autophase[FEW_PHI_INPUTS] += phi_inputs >= 1 && phi_inputs <= 5;
    autophase[FEW_PHIS] += phis >= 1 && phis <= 3;
    autophase[MANY_PHIS] += phis > 3;
    autophase[phis ? SOME_PHIS : NO_PHIS]++;
    autophase[MIDDLE_BLOCKS] += size >= 15 && size <= 500;
    autophase[SMALL_BLOCKS] += size < 15;
    autophase[BLOCKS]++;
    autophase[INSTRUCTIONS] += size;
    autophase[PHI_INPUTS] += phi_inputs;
}

static int64_t sum(const tally_t *tally, const LLVMOpcode *opcodes, size_t count) {
    int64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        total += tally->opcodes[opcodes[i]];
    }
    return total;
}

// Counts the functions from `first` up to, but without, `end`.
static void count_functions(LLVMValueRef first, LLVMValueRef end, features_t *features) {
    *features = (features_t){0};
    int64_t *autophase = features->autophase;
    tally_t tally = {.autophase = autophase};
    for (LLVMValueRef at = first; at != end; at = LLVMGetNextFunction(at)) {
        autophase[FUNCTIONS]++;
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(at); block;
             block = LLVMGetNextBasicBlock(block)) {
            count_block(&tally, block);
        }
    }
    for (size_t i = 0; i < AUTOPHASE_SIZE; i++) {
        autophase[i] += AUTOPHASE_OPCODES[i] ? tally.opcodes[AUTOPHASE_OPCODES[i]] : 0;
    }
    autophase[MEMORY_INSTRUCTIONS] = sum(&tally, MEMORY_OPCODES, COUNT_OF(MEMORY_OPCODES));
    autophase[UNARY_INSTRUCTIONS] = sum(&tally, UNARY_OPCODES, COUNT_OF(UNARY_OPCODES));
    for (size_t i = 0; i < INSTCOUNT_SIZE; i++) {
        features->instcount[i] = tally.opcodes[INSTCOUNT_OPCODES[i]];
    }
    features->instcount[TOTAL_INSTRUCTIONS] = autophase[INSTRUCTIONS];
    features->instcount[TOTAL_BLOCKS] = autophase[BLOCKS];
    features->instcount[TOTAL_FUNCTIONS] = autophase[FUNCTIONS];
}

void features_count(LLVMModuleRef module, features_t *features) {
    count_functions(LLVMGetFirstFunction(module), NULL, features);
}

void features_count_function(LLVMValueRef function, features_t *features) {
    count_functions(function, LLVMGetNextFunction(function), features);
}
