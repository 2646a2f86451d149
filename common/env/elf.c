#include "common/env/elf.h"

uint64_t elf_number(elf_t *elf, uint64_t base, size_t offset, size_t bytes) {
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

uint64_t elf_section(elf_t *elf, uint64_t index) {
    return ELF_READ(elf, 0, Ehdr, e_shoff) +
           index * (elf->wide ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr));
}

status_t elf_check(const elf_t *elf, err_t *err) {
    return elf->overrun ? err_set(err, OPTFLEET_FAILED, "the ELF file is truncated") : OPTFLEET_OK;
}

status_t elf_open(slice_t file, elf_t *elf, err_t *err) {
    if (file.size < EI_NIDENT || !slice_starts_with(file, ELFMAG)) {
        return err_set(err, OPTFLEET_FAILED,
                       "sizes are measured on ELF and WebAssembly files; build the program for a "
                       "Linux triple");
    }
    *elf = (elf_t){file, file.data[EI_CLASS] == ELFCLASS64, file.data[EI_DATA] == ELFDATA2MSB};
    uint64_t table = elf_section(elf, 0);
    elf->sections = ELF_READ(elf, 0, Ehdr, e_shnum);
    if (elf->sections == 0 && table != 0) {
        elf->sections = ELF_READ(elf, table, Shdr, sh_size); // where a count past 65,279 is kept
    }
    elf->overrun = elf->overrun || elf->sections > file.size / sizeof(Elf32_Shdr);
    return elf_check(elf, err);
}

slice_t elf_string(elf_t *elf, uint64_t index, uint64_t offset) {
    uint64_t at = ELF_READ(elf, elf_section(elf, index), Shdr, sh_offset) + offset;
    if (at >= elf->file.size) {
        elf->overrun = true;
        return slice_of("");
    }
    return (slice_t){elf->file.data + at, strnlen(elf->file.data + at, elf->file.size - at)};
}

uint64_t elf_dropped_bytes(elf_t *elf, uint64_t header) {
    enum { ENTRY_BYTES = 8, CANNOT_UNWIND = 1 };
    if (ELF_READ(elf, 0, Ehdr, e_machine) != EM_ARM ||
        ELF_READ(elf, header, Shdr, sh_type) != SHT_ARM_EXIDX) {
        return 0;
    }
    uint64_t start = ELF_READ(elf, header, Shdr, sh_offset);
    uint64_t bytes = ELF_READ(elf, header, Shdr, sh_size);
    uint64_t dropped = 0;
    for (uint64_t at = 0; at + ENTRY_BYTES <= bytes && !elf->overrun; at += ENTRY_BYTES) {
        dropped += elf_number(elf, start + at, 4, 4) == CANNOT_UNWIND ? ENTRY_BYTES : 0;
    }
    return dropped;
}
