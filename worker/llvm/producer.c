#include "worker/llvm/producer.h"

#include <stdint.h>
#include <stdlib.h>

// From llvm.org/docs/BitCodeFormat.html.
enum {
    ENTER_SUBBLOCK = 1,
    DEFINE_ABBREVIATION = 2,
    IDENTIFICATION_BLOCK = 13,
    ENCODING_ARRAY = 3,
    ENCODING_CHAR6 = 4,
};

typedef struct {
    slice_t file;
    size_t at; // in bits
} bits_t;

// Past the end, reads zeroes.
static unsigned read_fixed(bits_t *bits, unsigned width) {
    unsigned value = 0;
    for (unsigned i = 0; i < width; i++, bits->at++) {
        size_t byte = bits->at / 8;
        unsigned content = byte < bits->file.size ? (uint8_t)bits->file.data[byte] : 0;
        value |= (content >> (bits->at % 8) & 1) << i;
    }
    return value;
}

static unsigned read_variable(bits_t *bits, unsigned width) {
    unsigned value = 0;
    unsigned more = 1U << (width - 1);
    for (unsigned shift = 0; shift < 24; shift += width - 1) {
        unsigned chunk = read_fixed(bits, width);
        value |= (chunk & (more - 1)) << shift;
        if (!(chunk & more)) {
            break;
        }
    }
    return value;
}

// Every writer opens with this block, defines "record 1: an array of char6", and writes its name
// with that. A name that char6 cannot spell goes unabbreviated.
static void read_identification(slice_t file, char *name, size_t size) {
    static const char CHAR6[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
    bits_t bits = {file, 32};
    if (read_fixed(&bits, 2) != ENTER_SUBBLOCK || read_variable(&bits, 8) != IDENTIFICATION_BLOCK) {
        return;
    }
    unsigned width = read_variable(&bits, 4);
    bits.at = (bits.at + 31) / 32 * 32 + 32;
    if (width > 16 || read_fixed(&bits, width) != DEFINE_ABBREVIATION ||
        read_variable(&bits, 5) != 3 || read_fixed(&bits, 1) != 1 || read_variable(&bits, 8) != 1 ||
        read_fixed(&bits, 4) != ENCODING_ARRAY << 1 ||
        read_fixed(&bits, 4) != ENCODING_CHAR6 << 1) {
        return;
    }
    bool abbreviated = read_fixed(&bits, width) == 4;
    if (!abbreviated) {
        read_variable(&bits, 6); // the record's code
    }
    size_t length = read_variable(&bits, 6);
    for (size_t i = 0; i < length && i + 1 < size; i++) {
        if (abbreviated) {
            name[i] = CHAR6[read_fixed(&bits, 6)];
        } else {
            name[i] = (char)read_variable(&bits, 6);
        }
    }
}

bool producer_is_bitcode(slice_t file) {
    return slice_starts_with(file, "BC\xc0\xde") || slice_starts_with(file, "\xde\xc0\x17\x0b");
}

producer_t producer_of(slice_t file) {
    char name[48] = "";
    const char *prefix = producer_is_bitcode(file) ? "LLVM" : "clang version ";
    if (producer_is_bitcode(file)) {
        read_identification(file, name, sizeof name);
    } else {
        const char *found = memmem(file.data, file.size, prefix, strlen(prefix));
        slice_t rest = {found, found ? file.size - (size_t)(found - file.data) : 0};
        text_print(name, sizeof name, "%.*s", SLICE_ARGS(slice_head(rest, sizeof name - 1)));
    }
    producer_t producer = {0};
    if (slice_starts_with(slice_of(name), prefix)) {
        const char *version = name + strlen(prefix);
        text_print(producer.version, sizeof producer.version, "%.*s",
                   (int)strspn(version, "0123456789."), version);
        producer.major = (unsigned)strtoul(producer.version, NULL, 10);
    }
    return producer;
}
