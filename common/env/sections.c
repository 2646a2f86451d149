#include "common/env/sections.h"

#include "common/env/elf.h"
#include "common/env/wasm.h"

static void add_section(sections_t *sections, elf_t *elf, uint64_t header) {
    uint64_t flags = ELF_READ(elf, header, Shdr, sh_flags);
    uint64_t bytes = flags & SHF_ALLOC ? ELF_READ(elf, header, Shdr, sh_size) : 0;
    if (flags & SHF_EXECINSTR) {
        sections->code_bytes += bytes;
    } else if (!(flags & SHF_WRITE)) {
        sections->read_only_bytes += bytes;
    } else if (ELF_READ(elf, header, Shdr, sh_type) != SHT_NOBITS) {
        sections->data_bytes += bytes;
    }
}

status_t sections_add(sections_t *sections, slice_t file, err_t *err) {
    if (wasm_is_file(file)) {
        wasm_sizes_t sizes;
        TRY(wasm_measure(file, &sizes, NULL, NULL, err));
        sections->code_bytes += sizes.code_bytes;
        sections->read_only_bytes += sizes.data_bytes;
        return OPTFLEET_OK;
    }
    elf_t elf;
    TRY(elf_open(file, &elf, err));
    for (uint64_t i = 0; i < elf.sections && !elf.overrun; i++) {
        add_section(sections, &elf, elf_section(&elf, i));
    }
    return elf_check(&elf, err);
}

uint64_t sections_size(const sections_t *sections, space_t space) {
    switch (space) {
    case SPACE_OBJECT_CODE:
        return sections->code_bytes;
    case SPACE_OBJECT_READ_ONLY:
        return sections->read_only_bytes;
    case SPACE_OBJECT_DATA:
        return sections->data_bytes;
    case SPACE_OBJECT:
        return sections->code_bytes + sections->read_only_bytes + sections->data_bytes;
    default:
        return sections->code_bytes + sections->read_only_bytes;
    }
}
