#include "worker/ir/safe_mergefunc.h"

#include "common/base/memory.h"
#include "common/base/table.h"
#include "worker/ir/numbering.h"

#include <llvm-c/DebugInfo.h>

// A hash of the opcodes in the reachable blocks, which mergefunc too goes through from the entry.
// It ignores callees, since joining some functions makes their callers equal.
static uint64_t hash_opcodes(LLVMValueRef function) {
    LLVMBasicBlockRef *queue = memory_new(LLVMCountBasicBlocks(function), sizeof(void *));
    numbering_t seen = {0};
    size_t count = 0;
    uint64_t hash = LLVMCountParams(function);
    queue[count++] = LLVMGetEntryBasicBlock(function);
    for (size_t i = 0; i < count; i++) {
        for (LLVMValueRef at = LLVMGetFirstInstruction(queue[i]); at;
             at = LLVMGetNextInstruction(at)) {
            hash = hash * 0x100000001b3U + LLVMGetInstructionOpcode(at);
        }
        LLVMValueRef terminator = LLVMGetBasicBlockTerminator(queue[i]);
        for (unsigned k = 0; k < LLVMGetNumSuccessors(terminator); k++) {
            int32_t *number = numbering_at(&seen, LLVMGetSuccessor(terminator, k));
            if (*number == UNNUMBERED) {
                *number = (int32_t)count;
                queue[count++] = LLVMGetSuccessor(terminator, k);
            }
        }
    }
    numbering_release(&seen);
    free((void *)queue);
    return hash;
}

// The list has the debug location too, whatever its function's name says, and a call needs that.
static void drop_metadata(LLVMValueRef function) {
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block)) {
        for (LLVMValueRef at = LLVMGetFirstInstruction(block); at;
             at = LLVMGetNextInstruction(at)) {
            LLVMMetadataRef location = LLVMInstructionGetDebugLoc(at);
            size_t count = 0;
            LLVMValueMetadataEntry *entries =
                LLVMInstructionGetAllMetadataOtherThanDebugLoc(at, &count);
            for (unsigned i = 0; i < count; i++) {
                LLVMSetMetadata(at, LLVMValueMetadataEntriesGetKind(entries, i), NULL);
            }
            LLVMDisposeValueMetadataEntries(entries);
            LLVMInstructionSetDebugLoc(at, location);
        }
    }
}

void safe_mergefunc_prepare(LLVMModuleRef module) {
    table_t *firsts = table_new(TABLE_UNLIMITED, NULL);
    for (LLVMValueRef at = LLVMGetFirstFunction(module); at; at = LLVMGetNextFunction(at)) {
        if (LLVMIsDeclaration(at)) {
            continue;
        }
        uint64_t hash = hash_opcodes(at);
        LLVMValueRef first = table_get(firsts, TABLE_KEY(hash));
        if (first) {
            drop_metadata(first);
            drop_metadata(at);
        } else {
            table_put(firsts, TABLE_KEY(hash), at, 0);
        }
    }
    table_destroy(&firsts);
}
