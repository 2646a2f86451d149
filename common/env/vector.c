#include "common/env/vector.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a value's low bytes come first");

slice_t vector_pack(slice_t wide) {
    size_t length = wide.size / sizeof(int64_t);
    uint64_t magnitudes = 0;
    for (size_t i = 0; i < length; i++) {
        int64_t value = 0;
        memcpy(&value, wide.data + i * sizeof value, sizeof value);
        magnitudes |= (uint64_t)(value < 0 ? ~value : value);
    }
    size_t width = magnitudes >> 31 ? 8 : magnitudes >> 15 ? 4 : magnitudes >> 7 ? 2 : 1;
    // Each copy is of a whole value, whose high bytes the next one overwrites.
    char *packed = memory_check(malloc(1 + length * width + sizeof(int64_t)));
    packed[0] = (char)width;
    for (size_t i = 0; i < length; i++) {
        memcpy(packed + 1 + i * width, wide.data + i * sizeof(int64_t), sizeof(int64_t));
    }
    return (slice_t){packed, 1 + length * width};
}

size_t vector_length(slice_t packed) {
    size_t width = packed.size > 0 ? (uint8_t)packed.data[0] : 0;
    bool known = width == 1 || width == 2 || width == 4 || width == 8;
    return known && (packed.size - 1) % width == 0 ? (packed.size - 1) / width : 0;
}

int64_t vector_at(slice_t packed, size_t index) {
    size_t width = (uint8_t)packed.data[0];
    const char *at = packed.data + 1 + index * width;
    int64_t value = at[width - 1] & 0x80 ? -1 : 0;
    memcpy(&value, at, width);
    return value;
}
