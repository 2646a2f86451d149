#include "worker/llvm/snapshot.h"

#include "common/base/memory.h"

#include <llvm-c/BitWriter.h>

snapshot_t *snapshot_of_bytes(slice_t bitcode) {
    snapshot_t *snapshot = memory_check(malloc(sizeof *snapshot + bitcode.size));
    *snapshot = (snapshot_t){.references = 1, .id = digest_of(bitcode), .size = bitcode.size};
    memcpy(snapshot->data, bitcode.data, bitcode.size);
    return snapshot;
}

snapshot_t *snapshot_of_module(LLVMModuleRef module) {
    LLVMMemoryBufferRef buffer = LLVMWriteBitcodeToMemoryBuffer(module);
    snapshot_t *snapshot =
        snapshot_of_bytes((slice_t){LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)});
    LLVMDisposeMemoryBuffer(buffer);
    return snapshot;
}

snapshot_t *snapshot_retain(snapshot_t *snapshot) {
    snapshot->references++;
    return snapshot;
}

void snapshot_release(snapshot_t **snapshot) {
    if (*snapshot && --(*snapshot)->references == 0) {
        free(*snapshot);
    }
    *snapshot = NULL;
}
