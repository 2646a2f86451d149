// An input of the stateful targets is a series of records: a byte that says what happens, a
// two-byte length, and a frame.
#ifndef TESTS_FUZZ_RECORDS_H
#define TESTS_FUZZ_RECORDS_H

#include "common/base/memory.h"

#include <stdint.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline bool record_next(slice_t *input, uint8_t *control, slice_t *frame) {
    if (input->size < 3) {
        return false;
    }
    const uint8_t *head = (const uint8_t *)input->data;
    slice_t rest = {input->data + 3, input->size - 3};
    *control = head[0];
    *frame = slice_head(rest, head[1] | (size_t)head[2] << 8);
    *input = (slice_t){rest.data + frame->size, rest.size - frame->size};
    return true;
}

#endif
