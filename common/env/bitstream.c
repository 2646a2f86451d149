#include "common/env/bitstream.h"

unsigned bits_fixed(bits_t *bits, unsigned width) {
    unsigned value = 0;
    for (unsigned i = 0; i < width; i++, bits->at++) {
        size_t byte = bits->at / 8;
        unsigned content = byte < bits->data.size ? (uint8_t)bits->data.data[byte] : 0;
        value |= (content >> (bits->at % 8) & 1) << i;
    }
    return value;
}

unsigned bits_variable(bits_t *bits, unsigned width) {
    unsigned value = 0;
    unsigned more = 1U << (width - 1);
    for (unsigned shift = 0; shift < 24; shift += width - 1) {
        unsigned chunk = bits_fixed(bits, width);
        value |= (chunk & (more - 1)) << shift;
        if (!(chunk & more)) {
            break;
        }
    }
    return value;
}

block_t bits_block(slice_t data) {
    bits_t bits = {data};
    if (bits_fixed(&bits, 2) != BITSTREAM_ENTER_BLOCK) {
        return (block_t){0};
    }
    block_t block = {.id = bits_variable(&bits, 8)};
    block.width = bits_variable(&bits, 4);
    if (bits.at > 32 || block.width > 16) {
        return (block_t){0};
    }
    bits.at = 32;
    block.bytes = 8 + 4 * (size_t)bits_fixed(&bits, 32);
    block.content = bits;
    return block;
}
