// Reads the fields of an ELF file of either class and byte order, and never past its end.
#ifndef COMMON_ENV_ELF_H
#define COMMON_ENV_ELF_H

#include "common/base/memory.h"

#include <elf.h>

typedef struct {
    slice_t file;
    bool wide;
    bool big_endian;
    bool overrun;      // a read went past the end, and gave 0
    uint64_t sections; // how many there are
} elf_t;

// Fails with OPTFLEET_FAILED if the file is not ELF.
status_t elf_open(slice_t file, elf_t *elf, err_t *err);

// Fails with OPTFLEET_FAILED if any read went past the end.
status_t elf_check(const elf_t *elf, err_t *err);

// The number of `bytes` bytes at `base` + `offset`.
uint64_t elf_number(elf_t *elf, uint64_t base, size_t offset, size_t bytes);

#define ELF_READ_AS(elf, base, type, member)                                                       \
    elf_number((elf), (base), offsetof(type, member), sizeof((type){0}.member))

// A member of the Ehdr, Shdr, Sym or Rel at `base`.
#define ELF_READ(elf, base, type, member)                                                          \
    ((elf)->wide ? ELF_READ_AS(elf, base, Elf64_##type, member)                                    \
                 : ELF_READ_AS(elf, base, Elf32_##type, member))

// Where the header of a section is.
uint64_t elf_section(elf_t *elf, uint64_t index);

// The string at `offset` in the section `index`.
slice_t elf_string(elf_t *elf, uint64_t index, uint64_t offset);

// The bytes of the section at `header` that a linker is expected to drop: the entries of Arm's
// unwind index that say that a function has no table, since it keeps one of each run.
uint64_t elf_dropped_bytes(elf_t *elf, uint64_t header);

#endif
