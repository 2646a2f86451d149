// Reads LLVM's bitstream container, as llvm.org/docs/BitCodeFormat.html describes it.
#ifndef COMMON_ENV_BITSTREAM_H
#define COMMON_ENV_BITSTREAM_H

#include "common/base/memory.h"

#include <stdint.h>

#define BITSTREAM_MAGIC "BC\xc0\xde"

enum { BITSTREAM_ENTER_BLOCK = 1, BITSTREAM_DEFINE_ABBREVIATION = 2, BITSTREAM_PLAIN_RECORD = 3 };

enum {
    BLOCK_MODULE = 8,
    BLOCK_IDENTIFICATION = 13,
    BLOCK_MODULE_PATHS = 19,
    BLOCK_STRINGS = 23,
    BLOCK_SYMBOLS = 25,
};

typedef struct {
    slice_t data;
    size_t at; // in bits
} bits_t;

typedef struct {
    unsigned id;
    unsigned width; // of the code before each of its entries
    size_t bytes;   // with its header, as the header says
    bits_t content;
} block_t;

// Past the end, both read zeroes.
unsigned bits_fixed(bits_t *bits, unsigned width);
unsigned bits_variable(bits_t *bits, unsigned width);

// The outermost block that `data` starts with. Its id is 0 if there is none.
block_t bits_block(slice_t data);

#endif
