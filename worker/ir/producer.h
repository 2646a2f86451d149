// Which LLVM wrote a file. A reader may misread newer bitcode without noticing, so it asks first.
#ifndef WORKER_IR_PRODUCER_H
#define WORKER_IR_PRODUCER_H

#include "common/base/memory.h"

typedef struct {
    char version[32]; // "22.1.8", or empty if the file does not say
    unsigned major;
    bool apple; // Xcode's clang or swiftc, whose versions are not LLVM's
} producer_t;

// From bare bitcode's identification block, or from the clang version that text IR records.
producer_t producer_of(slice_t file);

#endif
