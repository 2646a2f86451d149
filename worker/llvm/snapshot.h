// A state at rest: its canonical bitcode, and the id that is that bitcode's digest. Counted.
#ifndef WORKER_LLVM_SNAPSHOT_H
#define WORKER_LLVM_SNAPSHOT_H

#include "common/base/digest.h"

#include <llvm-c/Core.h>

typedef struct {
    size_t references;
    digest_t id;
    size_t size;
    char data[];
} snapshot_t;

snapshot_t *snapshot_of_bytes(slice_t bitcode);
snapshot_t *snapshot_of_module(LLVMModuleRef module);

snapshot_t *snapshot_retain(snapshot_t *snapshot);
void snapshot_release(snapshot_t **snapshot);

static inline slice_t snapshot_bitcode(const snapshot_t *snapshot) {
    return (slice_t){snapshot->data, snapshot->size};
}

#endif
