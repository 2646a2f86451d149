#include "common/base/digest.h"

#include <sodium.h>

digest_t digest_of(slice_t content) {
    digest_t digest;
    INVARIANT(sodium_init() >= 0); // picks the vectorised BLAKE2b; cheap after the first call
    crypto_generichash_blake2b(digest.bytes, DIGEST_BYTES, (const unsigned char *)content.data,
                               content.size, NULL, 0);
    return digest;
}

digest_hex_t digest_hex(const digest_t *digest) {
    static const char DIGITS[] = "0123456789abcdef";
    digest_hex_t hex = {0};
    for (size_t i = 0; i < DIGEST_BYTES; i++) {
        hex.text[2 * i] = DIGITS[digest->bytes[i] >> 4];
        hex.text[2 * i + 1] = DIGITS[digest->bytes[i] & 15];
    }
    return hex;
}

void digest_random_hex(char *text, size_t size) {
    digest_t random;
    INVARIANT(size <= DIGEST_BYTES && sodium_init() >= 0);
    randombytes_buf(random.bytes, DIGEST_BYTES);
    memcpy(text, digest_hex(&random).text, 2 * size);
    text[2 * size] = '\0';
}
