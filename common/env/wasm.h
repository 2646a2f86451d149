// The sizes of a WebAssembly object or module, and of its functions.
#ifndef COMMON_ENV_WASM_H
#define COMMON_ENV_WASM_H

#include "common/base/memory.h"

#include <stdint.h>

typedef struct {
    uint64_t code_bytes;
    uint64_t data_bytes; // the format does not tell constants apart
} wasm_sizes_t;

// Told of each function that an object defines.
typedef void (*wasm_visit_t)(void *context, slice_t name, uint64_t bytes, bool weak);

// Whether the file starts as WebAssembly does.
bool wasm_is_file(slice_t file);

// `visit` may be null. Fails with OPTFLEET_FAILED.
status_t wasm_measure(slice_t file, wasm_sizes_t *sizes, wasm_visit_t visit, void *context,
                      err_t *err);

#endif
