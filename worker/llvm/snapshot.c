#include "worker/llvm/snapshot.h"

#include "common/base/memory.h"

#include <llvm-c/BitWriter.h>

bitcode_t *bitcode_of_bytes(slice_t bytes) {
    bitcode_t *bitcode = memory_check(malloc(sizeof *bitcode + bytes.size));
    bitcode->size = bytes.size;
    memcpy(bitcode->data, bytes.data, bytes.size);
    return bitcode;
}

bitcode_t *bitcode_of_module(LLVMModuleRef module) {
    LLVMMemoryBufferRef buffer = LLVMWriteBitcodeToMemoryBuffer(module);
    bitcode_t *bitcode =
        bitcode_of_bytes((slice_t){LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)});
    LLVMDisposeMemoryBuffer(buffer);
    return bitcode;
}

snapshot_t *snapshot_new(digest_t id, nature_t nature) {
    snapshot_t *snapshot = memory_new(1, sizeof *snapshot);
    *snapshot = (snapshot_t){.references = 1, .id = id, .nature = nature};
    return snapshot;
}

void snapshot_follow(snapshot_t *snapshot, snapshot_t *parent, const char *pipeline,
                     size_t likely_size) {
    snapshot->parent = snapshot_retain(parent);
    snapshot->pipeline = text_copy(slice_of(pipeline));
    snapshot->distance = parent->distance + 1;
    snapshot->size = likely_size > parent->size ? likely_size : parent->size;
}

static void forget_way(snapshot_t *snapshot) {
    snapshot_release(&snapshot->parent);
    free(snapshot->pipeline);
    snapshot->pipeline = NULL;
    snapshot->distance = 0;
}

void snapshot_save(snapshot_t *snapshot, bitcode_t **bitcode) {
    INVARIANT(!snapshot_is_saved(snapshot));
    snapshot->size = (*bitcode)->size;
    snapshot->bitcode = *bitcode;
    *bitcode = NULL;
    forget_way(snapshot);
}

snapshot_t *snapshot_retain(snapshot_t *snapshot) {
    snapshot->references++;
    return snapshot;
}

void snapshot_release(snapshot_t **snapshot) {
    if (*snapshot && --(*snapshot)->references == 0) {
        forget_way(*snapshot);
        free((*snapshot)->bitcode);
        free(*snapshot);
    }
    *snapshot = NULL;
}
