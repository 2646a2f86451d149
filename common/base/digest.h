// Content ids: BLAKE2b with a 20-byte output. A source's id is the digest of its bytes, so anyone
// can check it. worker/identity/identity.h says what a state's id is the digest of.
#ifndef COMMON_BASE_DIGEST_H
#define COMMON_BASE_DIGEST_H

#include "common/base/memory.h"

#include <stdint.h>

enum { DIGEST_BYTES = 20, DIGEST_HEX_SIZE = 2 * DIGEST_BYTES + 1 };

// All zeroes means absent.
typedef struct {
    uint8_t bytes[DIGEST_BYTES];
} digest_t;

typedef struct {
    char text[DIGEST_HEX_SIZE];
} digest_hex_t;

digest_t digest_of(slice_t content);
digest_hex_t digest_hex(const digest_t *digest);

// Unpredictable bytes, as 2 * `size` hex digits and a NUL. `size` is at most DIGEST_BYTES.
void digest_random_hex(char *text, size_t size);

static inline bool digest_equal(const digest_t *a, const digest_t *b) {
    return memcmp(a->bytes, b->bytes, DIGEST_BYTES) == 0;
}

static inline bool digest_is_set(const digest_t *digest) {
    return !digest_equal(digest, &(digest_t){0});
}

#endif
