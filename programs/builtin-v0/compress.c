// Compresses generated text with LZ77, using hash chains to find matches and Elias gamma codes for
// their lengths, then expands it again and compares the result with the original.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum {
    TEXT_SIZE = 400000,
    WINDOW_BITS = 13,
    WINDOW = 1 << WINDOW_BITS,
    HASH_BITS = 12,
    MIN_MATCH = 3,
    MAX_MATCH = 258,
    MAX_CHAIN = 24,
    WORDS = 400,
    MAX_WORD = 10,
};

typedef struct {
    uint8_t *bytes;
    uint32_t position; // in bits
} BitStream;

typedef struct {
    uint32_t length;
    uint32_t distance;
} Match;

// Both tables hold positions plus one, so that zero ends a chain.
static uint32_t chain_head[1 << HASH_BITS];
static uint32_t chain_next[WINDOW];

static uint32_t next_random(void) {
    static uint64_t state = 3;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

static void generate(uint8_t *text, uint32_t size) {
    static char words[WORDS][MAX_WORD + 1];
    for (int i = 0; i < WORDS; i++) {
        uint32_t length = 2 + next_random() % (MAX_WORD - 1);
        for (uint32_t j = 0; j < length; j++) {
            words[i][j] = (char)('a' + next_random() % 26);
        }
    }
    for (uint32_t at = 0; at < size;) {
        // Drawing the bound first favours the early words, as natural text does.
        uint32_t bound = 1 + next_random() % WORDS;
        for (const char *c = words[next_random() % bound]; *c && at + 1 < size; c++) {
            text[at++] = (uint8_t)*c;
        }
        text[at++] = next_random() % 12 == 0 ? '\n' : ' ';
    }
}

static void put_bits(BitStream *stream, uint32_t value, uint32_t count) {
    for (; count > 0; count--, stream->position++) {
        uint32_t bit = (value >> (count - 1)) & 1;
        stream->bytes[stream->position / 8] |= (uint8_t)(bit << (stream->position % 8));
    }
}

static uint32_t get_bits(BitStream *stream, uint32_t count) {
    uint32_t value = 0;
    for (; count > 0; count--, stream->position++) {
        uint32_t byte = stream->bytes[stream->position / 8];
        value = value << 1 | ((byte >> (stream->position % 8)) & 1);
    }
    return value;
}

static void put_gamma(BitStream *stream, uint32_t value) {
    uint32_t width = 0;
    for (uint32_t rest = value; rest > 1; rest >>= 1) {
        width++;
    }
    put_bits(stream, 0, width);
    put_bits(stream, value, width + 1);
}

static uint32_t get_gamma(BitStream *stream) {
    uint32_t width = 0;
    while (width < 31 && get_bits(stream, 1) == 0) {
        width++;
    }
    return 1U << width | get_bits(stream, width);
}

static uint32_t hash_prefix(const uint8_t *bytes) {
    uint32_t prefix = (uint32_t)(bytes[0] | bytes[1] << 8 | bytes[2] << 16);
    return (prefix * 0x9e3779b1U) >> (32 - HASH_BITS);
}

static Match longest_match(const uint8_t *text, uint32_t at, uint32_t size) {
    Match best = {0, 0};
    uint32_t limit = size - at < MAX_MATCH ? size - at : MAX_MATCH;
    uint32_t link = limit >= MIN_MATCH ? chain_head[hash_prefix(text + at)] : 0;
    for (int tries = 0; tries < MAX_CHAIN && link != 0 && at - link + 1 < WINDOW; tries++) {
        uint32_t start = link - 1;
        uint32_t length = 0;
        while (length < limit && text[start + length] == text[at + length]) {
            length++;
        }
        if (length > best.length) {
            best = (Match){length, at - start};
        }
        link = chain_next[start % WINDOW];
    }
    return best;
}

// The stream must be zeroed, with room for nine bits per byte of text.
static void compress(const uint8_t *text, uint32_t size, BitStream *out) {
    for (uint32_t at = 0; at < size;) {
        Match match = longest_match(text, at, size);
        put_bits(out, match.length >= MIN_MATCH, 1);
        if (match.length >= MIN_MATCH) {
            put_gamma(out, match.length - MIN_MATCH + 1);
            put_bits(out, match.distance, WINDOW_BITS);
        } else {
            put_bits(out, text[at], 8);
            match.length = 1;
        }
        for (uint32_t end = at + match.length; at < end; at++) {
            if (at + MIN_MATCH <= size) {
                uint32_t bucket = hash_prefix(text + at);
                chain_next[at % WINDOW] = chain_head[bucket];
                chain_head[bucket] = at + 1;
            }
        }
    }
}

static bool expand(BitStream *in, uint8_t *text, uint32_t size) {
    for (uint32_t at = 0; at < size;) {
        if (get_bits(in, 1) == 0) {
            text[at++] = (uint8_t)get_bits(in, 8);
            continue;
        }
        uint32_t length = get_gamma(in) + MIN_MATCH - 1;
        uint32_t distance = get_bits(in, WINDOW_BITS);
        if (distance == 0 || distance > at || length > size - at) {
            return false;
        }
        for (; length > 0; length--, at++) {
            text[at] = text[at - distance];
        }
    }
    return true;
}

static uint32_t checksum(const uint8_t *bytes, uint32_t size) {
    uint32_t low = 1, high = 0;
    for (uint32_t i = 0; i < size; i++) {
        low = (low + bytes[i]) % 65521;
        high = (high + low) % 65521;
    }
    return high << 16 | low;
}

int main(void) {
    static uint8_t text[TEXT_SIZE], restored[TEXT_SIZE], packed[TEXT_SIZE * 9 / 8 + 1];
    generate(text, TEXT_SIZE);
    BitStream writer = {packed, 0}, reader = {packed, 0};
    compress(text, TEXT_SIZE, &writer);
    if (!expand(&reader, restored, TEXT_SIZE) || memcmp(text, restored, TEXT_SIZE) != 0) {
        fputs("compress: the round trip changed the text\n", stderr);
        return 1;
    }
    uint32_t packed_size = (writer.position + 7) / 8;
    printf("text: %d bytes, checksum %08x\n", TEXT_SIZE, checksum(restored, TEXT_SIZE));
    printf("packed: %u bytes, checksum %08x\n", packed_size, checksum(packed, packed_size));
    return 0;
}
