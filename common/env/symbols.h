// Functions by name: how a name is written in pipelines and tables, and each one's bytes in an
// object file.
#ifndef COMMON_ENV_SYMBOLS_H
#define COMMON_ENV_SYMBOLS_H

#include "common/base/memory.h"
#include "common/env/elf.h"

// Appends a name, with %XX for each byte but letters, digits, '_', '.' and '$'. The byte 1, by
// which LLVM marks an assembler label, is left out.
void symbols_append_name(buffer_t *text, slice_t name);

// Appends the table of the space FunctionSizes for an ELF or WebAssembly object. A function's
// jump tables and unwind tables count toward it if it has a section of its own.
status_t symbols_write_sizes(slice_t file, buffer_t *table, err_t *err);

// Tells of each symbol that is not local.
void symbols_visit_globals(elf_t *elf, void (*visit)(void *context, slice_t name, bool defined),
                           void *context);

#endif
