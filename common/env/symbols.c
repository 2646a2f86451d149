#include "common/env/symbols.h"

#include "common/base/table.h"
#include "common/env/wasm.h"

#include <inttypes.h>

typedef struct {
    slice_t name;
    uint64_t bytes;
    bool weak;
} function_t;

typedef struct {
    elf_t elf;
    uint64_t symbols; // where the symbol table's header is
    function_t *functions;
    size_t count;
    table_t *by_name;
    table_t *by_section; // the last function in each
} object_t;

void symbols_append_name(buffer_t *text, slice_t name) {
    for (size_t i = slice_starts_with(name, "\1"); i < name.size; i++) {
        unsigned char c = (unsigned char)name.data[i];
        if (((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || (c >= '0' && c <= '9') || c == '_' ||
            c == '.' || c == '$') {
            buffer_append(text, &c, 1);
        } else {
            char escape[4];
            text_print(escape, sizeof escape, "%%%02X", c);
            buffer_append_text(text, escape);
        }
    }
}

static void add_row(void *table, slice_t name, uint64_t bytes, bool weak) {
    char numbers[32];
    text_print(numbers, sizeof numbers, "\t%" PRIu64 "\t%d\n", bytes, weak);
    symbols_append_name(table, name);
    buffer_append_text(table, numbers);
}

// Where the symbol table's header is, or 0.
static uint64_t find_symbols(elf_t *elf) {
    for (uint64_t i = 0; i < elf->sections; i++) {
        if (ELF_READ(elf, elf_section(elf, i), Shdr, sh_type) == SHT_SYMTAB) {
            return elf_section(elf, i);
        }
    }
    return 0;
}

static uint64_t symbol_bytes(const elf_t *elf) {
    return elf->wide ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static uint64_t count_symbols(elf_t *elf, uint64_t symbols) {
    uint64_t bytes = symbols ? ELF_READ(elf, symbols, Shdr, sh_size) : 0;
    return (bytes < elf->file.size ? bytes : 0) / symbol_bytes(elf);
}

static uint64_t symbol_at(elf_t *elf, uint64_t symbols, uint64_t index) {
    return ELF_READ(elf, symbols, Shdr, sh_offset) + index * symbol_bytes(elf);
}

static slice_t symbol_name(elf_t *elf, uint64_t symbols, uint64_t at) {
    return elf_string(elf, ELF_READ(elf, symbols, Shdr, sh_link), ELF_READ(elf, at, Sym, st_name));
}

void symbols_visit_globals(elf_t *elf, void (*visit)(void *context, slice_t name, bool defined),
                           void *context) {
    uint64_t symbols = find_symbols(elf);
    for (uint64_t i = 0, count = count_symbols(elf, symbols); i < count; i++) {
        uint64_t at = symbol_at(elf, symbols, i);
        if (ELF64_ST_BIND(ELF_READ(elf, at, Sym, st_info)) != STB_LOCAL) {
            visit(context, symbol_name(elf, symbols, at),
                  ELF_READ(elf, at, Sym, st_shndx) != SHN_UNDEF);
        }
    }
}

// Of several symbols for one address, the first counts.
static void find_functions(object_t *object) {
    elf_t *elf = &object->elf;
    uint64_t count = count_symbols(elf, object->symbols);
    object->functions = memory_new(count + 1, sizeof(function_t));
    table_t *places = table_new(TABLE_UNLIMITED, NULL);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t at = symbol_at(elf, object->symbols, i);
        uint64_t info = ELF_READ(elf, at, Sym, st_info);
        uint64_t place[] = {ELF_READ(elf, at, Sym, st_shndx), ELF_READ(elf, at, Sym, st_value)};
        slice_t name = symbol_name(elf, object->symbols, at);
        if (ELF64_ST_TYPE(info) != STT_FUNC || place[0] == SHN_UNDEF ||
            slice_starts_with(name, ".L") ||
            (place[0] != SHN_XINDEX && table_get(places, TABLE_KEY(place)))) {
            continue;
        }
        function_t *function = &object->functions[object->count++];
        *function =
            (function_t){name, ELF_READ(elf, at, Sym, st_size), ELF64_ST_BIND(info) == STB_WEAK};
        table_put(places, TABLE_KEY(place), function, 0);
        table_put(object->by_name, name, function, 0);
        table_put(object->by_section, TABLE_KEY(place[0]), function, 0);
    }
    table_destroy(&places);
}

static slice_t section_name(elf_t *elf, uint64_t header) {
    uint64_t names = ELF_READ(elf, 0, Ehdr, e_shstrndx);
    names = names == SHN_XINDEX ? ELF_READ(elf, elf_section(elf, 0), Shdr, sh_link) : names;
    return elf_string(elf, names, ELF_READ(elf, header, Shdr, sh_name));
}

// Such a section is named after its function: .rodata.NAME, or .rodata..Lswitch.table.NAME.2.
static void add_table(object_t *object, uint64_t header) {
    slice_t name = section_name(&object->elf, header);
    for (size_t at = name.size; at-- > 1;) {
        slice_t rest = {name.data + at + 1, name.size - at - 1};
        const char *dot = memchr(rest.data, '.', rest.size);
        slice_t word = slice_head(rest, dot ? (size_t)(dot - rest.data) : rest.size);
        function_t *function = name.data[at] == '.' ? table_get(object->by_name, word) : NULL;
        if (function) {
            function->bytes += ELF_READ(&object->elf, header, Shdr, sh_size) -
                               elf_dropped_bytes(&object->elf, header);
            return;
        }
    }
}

// An entry of .eh_frame has its length 8 bytes before the relocation that names its code.
static void add_unwind_entries(object_t *object, uint64_t relocations) {
    elf_t *elf = &object->elf;
    uint64_t frames = elf_section(elf, ELF_READ(elf, relocations, Shdr, sh_info));
    uint64_t start = ELF_READ(elf, relocations, Shdr, sh_offset);
    uint64_t bytes = ELF_READ(elf, relocations, Shdr, sh_size);
    uint64_t stride = ELF_READ(elf, relocations, Shdr, sh_entsize);
    uint64_t next_entry = 0;
    for (uint64_t at = 0; stride && at < bytes && !elf->overrun; at += stride) {
        uint64_t info = ELF_READ(elf, start + at, Rel, r_info);
        uint64_t entry = ELF_READ(elf, start + at, Rel, r_offset) - 8;
        uint64_t symbol = elf->wide ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
        if (symbol >= count_symbols(elf, object->symbols)) {
            continue; // 64-bit MIPS packs this field otherwise
        }
        uint64_t section = ELF_READ(elf, symbol_at(elf, object->symbols, symbol), Sym, st_shndx);
        function_t *function = table_get(object->by_section, TABLE_KEY(section));
        if (function && entry >= next_entry) {
            uint64_t length = 4 + elf_number(elf, ELF_READ(elf, frames, Shdr, sh_offset), entry, 4);
            function->bytes += length;
            next_entry = entry + length;
        }
    }
}

static void measure(object_t *object) {
    elf_t *elf = &object->elf;
    object->symbols = find_symbols(elf);
    find_functions(object);
    for (uint64_t i = 0; i < elf->sections && object->count > 0; i++) {
        uint64_t header = elf_section(elf, i);
        uint64_t flags = ELF_READ(elf, header, Shdr, sh_flags);
        slice_t name = section_name(elf, header);
        if (slice_is(name, ".rela.eh_frame") || slice_is(name, ".rel.eh_frame")) {
            add_unwind_entries(object, header);
        } else if ((flags & SHF_ALLOC) && !(flags & SHF_EXECINSTR)) {
            add_table(object, header);
        }
    }
}

status_t symbols_write_sizes(slice_t file, buffer_t *table, err_t *err) {
    buffer_append_text(table, "function\tbytes\tweak\n");
    if (wasm_is_file(file)) {
        return wasm_measure(file, &(wasm_sizes_t){0}, add_row, table, err);
    }
    object_t object = {0};
    TRY(elf_open(file, &object.elf, err));
    object.by_name = table_new(TABLE_UNLIMITED, NULL);
    object.by_section = table_new(TABLE_UNLIMITED, NULL);
    measure(&object);
    for (size_t i = 0; i < object.count; i++) {
        const function_t *function = &object.functions[i];
        add_row(table, function->name, function->bytes, function->weak);
    }
    table_destroy(&object.by_name);
    table_destroy(&object.by_section);
    free(object.functions);
    return elf_check(&object.elf, err);
}
