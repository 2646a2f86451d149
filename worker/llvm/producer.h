// Which LLVM wrote a file. A reader may misread newer bitcode without noticing, so it asks first.
#ifndef WORKER_LLVM_PRODUCER_H
#define WORKER_LLVM_PRODUCER_H

#include "common/base/text.h"

typedef struct {
    char version[32]; // "22.1.8", or empty if the file does not say
    unsigned major;
} producer_t;

bool producer_is_bitcode(slice_t file);

// From bitcode's identification block, or from the clang version that text IR records.
producer_t producer_of(slice_t file);

#endif
