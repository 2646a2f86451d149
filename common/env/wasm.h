// The sizes of a WebAssembly object or module, and of its functions.
#ifndef COMMON_ENV_WASM_H
#define COMMON_ENV_WASM_H

#include "common/env/sections.h"

// Told of each function that an object defines.
typedef void (*wasm_visit_t)(void *context, slice_t name, uint64_t bytes, bool weak);

// Whether the file starts as WebAssembly does.
bool wasm_is_file(slice_t file);

// Adds the code section to `code_bytes` and the data section to `read_only_bytes`, since the format
// does not tell constants apart. `visit` may be null. Fails with OPTFLEET_FAILED.
status_t wasm_measure(slice_t file, sections_t *sections, wasm_visit_t visit, void *context,
                      err_t *err);

#endif
