#include "worker/step/state.h"

#include "common/base/memory.h"
#include "worker/ir/allocator.h"

#include <llvm-c/BitWriter.h>

enum { BITCODE_BYTES_PER_INSTRUCTION = 10 };

bitcode_t *bitcode_of_bytes(slice_t bytes) {
    bitcode_t *bitcode = allocator_system(sizeof *bitcode + bytes.size);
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

state_t *state_new(digest_t id, summary_t summary) {
    state_t *state = allocator_system(sizeof *state);
    *state = (state_t){.references = 1, .id = id, .summary = summary};
    return state;
}

void state_set_way(state_t *state, state_t *parent, slice_t pipelines) {
    size_t likely_size = state->summary.instructions * BITCODE_BYTES_PER_INSTRUCTION;
    state->parent = state_retain(parent);
    state->pipelines = bitcode_of_bytes(pipelines);
    state->distance = parent->distance;
    for (size_t i = 0; i < pipelines.size; i++) {
        state->distance += pipelines.data[i] == '\0';
    }
    state->size = likely_size > parent->size ? likely_size : parent->size;
}

static void forget_way(state_t *state) {
    state_release(&state->parent);
    free(state->pipelines);
    state->pipelines = NULL;
    state->distance = 0;
}

void state_set_bitcode(state_t *state, bitcode_t **bitcode) {
    INVARIANT(!state->bitcode);
    state->size = (*bitcode)->size;
    state->bitcode = *bitcode;
    *bitcode = NULL;
    forget_way(state);
}

state_t *state_retain(state_t *state) {
    state->references++;
    return state;
}

void state_release(state_t **state) {
    if (*state && --(*state)->references == 0) {
        forget_way(*state);
        free((*state)->bitcode);
        free((*state)->features);
        free(*state);
    }
    *state = NULL;
}
