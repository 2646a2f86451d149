// The bytes that an id is the digest of. A number takes 7 bits to a byte, lowest first.
#ifndef WORKER_IDENTITY_STREAM_H
#define WORKER_IDENTITY_STREAM_H

#include "common/base/memory.h"

#include <stdint.h>

enum { STREAM_NUMBER_BYTES = 10 };

// `at` has room for STREAM_NUMBER_BYTES. Returns the end.
static inline char *stream_put(char *at, uint64_t number) {
    for (; number >= 0x80; number >>= 7) {
        *at++ = (char)(number | 0x80);
    }
    *at++ = (char)number;
    return at;
}

static inline void stream_number(buffer_t *stream, uint64_t number) {
    if (stream->capacity - stream->size < STREAM_NUMBER_BYTES) {
        stream->data =
            memory_grow(stream->data, &stream->capacity, stream->size + STREAM_NUMBER_BYTES, 1);
    }
    stream->size = (size_t)(stream_put(stream->data + stream->size, number) - stream->data);
}

static inline void stream_bytes(buffer_t *stream, slice_t bytes) {
    stream_number(stream, bytes.size);
    buffer_append(stream, bytes.data, bytes.size);
}

#endif
