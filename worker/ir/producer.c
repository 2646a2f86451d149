#include "worker/ir/producer.h"

#include "common/env/bitstream.h"

#include <stdlib.h>

enum { ENCODING_ARRAY = 3, ENCODING_CHAR6 = 4 };

// Every writer opens with this block, defines "record 1: an array of char6", and writes its name
// with that. A name that char6 cannot spell goes unabbreviated.
static void read_identification(slice_t file, char *name, size_t size) {
    static const char CHAR6[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
    block_t block = bits_block((slice_t){file.data + 4, file.size - 4});
    bits_t bits = block.content;
    unsigned width = block.width;
    if (block.id != BLOCK_IDENTIFICATION ||
        bits_fixed(&bits, width) != BITSTREAM_DEFINE_ABBREVIATION || bits_variable(&bits, 5) != 3 ||
        bits_fixed(&bits, 1) != 1 || bits_variable(&bits, 8) != 1 ||
        bits_fixed(&bits, 4) != ENCODING_ARRAY << 1 ||
        bits_fixed(&bits, 4) != ENCODING_CHAR6 << 1) {
        return;
    }
    bool abbreviated = bits_fixed(&bits, width) == 4;
    if (!abbreviated) {
        bits_variable(&bits, 6); // the record's code
    }
    size_t length = bits_variable(&bits, 6);
    for (size_t i = 0; i < length && i + 1 < size; i++) {
        if (abbreviated) {
            name[i] = CHAR6[bits_fixed(&bits, 6)];
        } else {
            name[i] = (char)bits_variable(&bits, 6);
        }
    }
}

static bool is_bitcode(slice_t file) {
    return slice_starts_with(file, BITSTREAM_MAGIC);
}

producer_t producer_of(slice_t file) {
    char name[48] = "";
    const char *prefix = is_bitcode(file) ? "LLVM" : "clang version ";
    if (is_bitcode(file)) {
        read_identification(file, name, sizeof name);
    } else {
        const char *found = memmem(file.data, file.size, prefix, strlen(prefix));
        slice_t rest = {found, found ? file.size - (size_t)(found - file.data) : 0};
        text_print(name, sizeof name, "%.*s", SLICE_ARGS(slice_head(rest, sizeof name - 1)));
    }
    producer_t producer = {.apple = slice_starts_with(slice_of(name), "APPLE_")};
    if (slice_starts_with(slice_of(name), prefix)) {
        const char *version = name + strlen(prefix);
        text_print(producer.version, sizeof producer.version, "%.*s",
                   (int)strspn(version, "0123456789."), version);
        producer.major = (unsigned)strtoul(producer.version, NULL, 10);
    }
    return producer;
}
