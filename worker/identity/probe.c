#include "worker/identity/probe.h"

#include "worker/ir/print.h"

// What was taken out of a global: its initialiser, or one of its blocks.
typedef struct {
    LLVMValueRef owner;
    LLVMValueRef value;
} detached_t;

typedef struct {
    detached_t *at;
    size_t count;
    size_t capacity;
} detached_list_t;

static LLVMValueRef add_holder(LLVMModuleRef scratch) {
    LLVMTypeRef pointer = LLVMPointerTypeInContext(LLVMGetModuleContext(scratch), 0);
    return LLVMAddFunction(scratch, "f", LLVMFunctionType(pointer, &pointer, 1, false));
}

static bool may_hide_something(LLVMValueRef instruction) {
    LLVMOpcode opcode = LLVMGetInstructionOpcode(instruction);
    if (opcode == LLVMLoad || opcode == LLVMStore) {
        return LLVMGetOrdering(instruction) != LLVMAtomicOrderingNotAtomic &&
               !LLVMIsAtomicSingleThread(instruction);
    }
    bool atomic = opcode == LLVMFence || opcode == LLVMAtomicRMW || opcode == LLVMAtomicCmpXchg;
    return opcode == LLVMAlloca || (atomic && !LLVMIsAtomicSingleThread(instruction));
}

static void copy_suspects(LLVMBasicBlockRef block, LLVMBuilderRef builder) {
    for (LLVMValueRef at = LLVMGetFirstInstruction(block); at; at = LLVMGetNextInstruction(at)) {
        if (may_hide_something(at)) {
            LLVMValueRef copy = LLVMInstructionClone(at);
            for (unsigned i = (unsigned)LLVMGetNumOperands(copy); i-- > 0;) {
                LLVMSetOperand(copy, i, LLVMGetPoison(LLVMTypeOf(LLVMGetOperand(copy, i))));
            }
            LLVMInsertIntoBuilder(builder, copy);
        }
    }
}

// Copies are printed, since to print one instruction in its place LLVM numbers all the others.
bool probe_instructions(LLVMModuleRef module) {
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMModuleRef scratch = LLVMModuleCreateWithNameInContext("-", context);
    LLVMValueRef holder = add_holder(scratch);
    LLVMBuilderRef builder = LLVMCreateBuilderInContext(context);
    LLVMPositionBuilderAtEnd(builder, LLVMAppendBasicBlockInContext(context, holder, ""));
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(at); block;
             block = LLVMGetNextBasicBlock(block)) {
            copy_suspects(block, builder);
        }
    }
    char *text = LLVMPrintValueToString(holder);
    bool found = strstr(text, "= alloca inalloca ") || strstr(text, "= alloca swifterror ") ||
                 strstr(text, " syncscope(\"");
    LLVMDisposeMessage(text);
    LLVMDisposeBuilder(builder);
    LLVMDisposeModule(scratch);
    return found;
}

char *probe_expression(LLVMValueRef expression) {
    char *text = LLVMPrintValueToString(expression);
    const char *operands = strstr(text, " (");
    INVARIANT(operands);
    char *head = text_copy((slice_t){text, (size_t)(operands - text)});
    LLVMDisposeMessage(text);
    return head;
}

digest_t probe_value(LLVMValueRef value) {
    char *text = LLVMPrintValueToString(value);
    digest_t digest = digest_of(slice_of(text));
    LLVMDisposeMessage(text);
    return digest;
}

digest_t probe_attribute(LLVMContextRef context, LLVMAttributeRef attribute) {
    LLVMModuleRef scratch = LLVMModuleCreateWithNameInContext("-", context);
    LLVMValueRef holder = add_holder(scratch);
    LLVMAddAttributeAtIndex(holder, 1, attribute);
    digest_t digest = probe_value(holder);
    LLVMDisposeModule(scratch);
    return digest;
}

static void note_detached(detached_list_t *list, LLVMValueRef owner, LLVMValueRef value) {
    if (list->count == list->capacity) {
        list->at = memory_grow(list->at, &list->capacity, list->count + 1, sizeof(detached_t));
    }
    list->at[list->count++] = (detached_t){owner, value};
}

static void take_out(LLVMModuleRef module, detached_list_t *list) {
    for (LLVMValueRef at = LLVMGetFirstGlobal(module); at; at = LLVMGetNextGlobal(at)) {
        LLVMValueRef initialiser = LLVMGetInitializer(at);
        if (initialiser) {
            note_detached(list, at, initialiser);
            LLVMSetInitializer(at, LLVMGetPoison(LLVMTypeOf(initialiser)));
        }
    }
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(at); block;
             block = LLVMGetFirstBasicBlock(at)) {
            note_detached(list, at, LLVMBasicBlockAsValue(block));
            LLVMRemoveBasicBlockFromParent(block);
        }
    }
}

digest_t probe_skeleton(LLVMModuleRef module, unsigned *probes) {
    detached_list_t list = {0};
    take_out(module, &list);
    SCOPED_TEXT text = print_module(module);
    for (size_t i = 0; i < list.count; i++) {
        const detached_t *detached = &list.at[i];
        if (LLVMValueIsBasicBlock(detached->value)) {
            LLVMAppendExistingBasicBlock(detached->owner, LLVMValueAsBasicBlock(detached->value));
        } else {
            LLVMSetInitializer(detached->owner, detached->value);
        }
    }
    free(list.at);
    // coro-split turns such a parameter into such an alloca.
    *probes = strstr(text, "swifterror") ? PROBE_INSTRUCTIONS : 0;
    return digest_of(slice_of(text));
}
