// The sizes of an ELF or WebAssembly object or executable, by the kind of section.
#ifndef COMMON_ENV_SECTIONS_H
#define COMMON_ENV_SECTIONS_H

#include "common/env/space.h"

// Attributes by which a module's functions say that it was compiled with -ffunction-sections or
// -fdata-sections. Clang leaves no trace of either in IR.
#define FUNCTION_SECTIONS_MARK "function-sections"
#define DATA_SECTIONS_MARK "data-sections"

// Only sections that are loaded count. `size` prints code + read_only as "text".
typedef struct {
    uint64_t code_bytes;
    uint64_t read_only_bytes; // constants and unwind tables
    uint64_t data_bytes;      // writable and initialised
} sections_t;

// Adds those of `file` to `sections`. Fails with OPTFLEET_FAILED.
status_t sections_add(sections_t *sections, slice_t file, err_t *err);

// The value in a space that is lowered.
uint64_t sections_size(const sections_t *sections, space_t space);

#endif
