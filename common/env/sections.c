#include "common/env/sections.h"

#include <elf.h>

typedef struct {
    slice_t file;
    bool wide;
    bool big_endian;
    bool overrun;
} elf_t;

static uint64_t read_number(elf_t *elf, uint64_t base, size_t offset, size_t bytes) {
    if (base > elf->file.size || offset + bytes > elf->file.size - base) {
        elf->overrun = true;
        return 0;
    }
    const uint8_t *at = (const uint8_t *)elf->file.data + base + offset;
    uint64_t number = 0;
    for (size_t i = 0; i < bytes; i++) {
        number = number << 8 | at[elf->big_endian ? i : bytes - 1 - i];
    }
    return number;
}

#define READ_AS(elf, base, type, member)                                                           \
    read_number((elf), (base), offsetof(type, member), sizeof((type){0}.member))

// A member of the Ehdr or Shdr at `base`, in the file's own class and byte order.
#define READ(elf, base, type, member)                                                              \
    ((elf)->wide ? READ_AS(elf, base, Elf64_##type, member)                                        \
                 : READ_AS(elf, base, Elf32_##type, member))

static void add_section(sections_t *sections, elf_t *elf, uint64_t header) {
    uint64_t flags = READ(elf, header, Shdr, sh_flags);
    uint64_t bytes = flags & SHF_ALLOC ? READ(elf, header, Shdr, sh_size) : 0;
    if (flags & SHF_EXECINSTR) {
        sections->code_bytes += bytes;
    } else if (!(flags & SHF_WRITE)) {
        sections->read_only_bytes += bytes;
    } else if (READ(elf, header, Shdr, sh_type) != SHT_NOBITS) {
        sections->data_bytes += bytes;
    }
}

status_t sections_add(sections_t *sections, slice_t file, err_t *err) {
    if (file.size < EI_NIDENT || !slice_starts_with(file, ELFMAG)) {
        return err_set(err, OPTFLEET_FAILED,
                       "sizes are measured on ELF files; build the program for a Linux triple");
    }
    elf_t elf = {file, file.data[EI_CLASS] == ELFCLASS64, file.data[EI_DATA] == ELFDATA2MSB};
    uint64_t table = READ(&elf, 0, Ehdr, e_shoff);
    uint64_t count = READ(&elf, 0, Ehdr, e_shnum);
    if (count == 0 && table != 0) {
        count = READ(&elf, table, Shdr, sh_size); // where a count past 65,279 is kept
    }
    uint64_t stride = elf.wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr);
    for (uint64_t i = 0; i < count && !elf.overrun; i++) {
        add_section(sections, &elf, table + i * stride);
    }
    return elf.overrun ? err_set(err, OPTFLEET_FAILED, "the ELF file is truncated") : OPTFLEET_OK;
}

uint64_t sections_size(const sections_t *sections, space_t space) {
    switch (space) {
    case SPACE_OBJECT_CODE:
        return sections->code_bytes;
    case SPACE_OBJECT_READ_ONLY:
        return sections->read_only_bytes;
    case SPACE_OBJECT_DATA:
        return sections->data_bytes;
    default:
        return sections->code_bytes + sections->read_only_bytes;
    }
}
