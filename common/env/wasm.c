#include "common/env/wasm.h"

enum { HEADER_BYTES = 8, SECTION_CUSTOM = 0, SECTION_CODE = 10, SECTION_DATA = 11 };

// From the "linking" section of WebAssembly's tool conventions.
enum { SYMBOL_TABLE = 8, KIND_FUNCTION = 0, KIND_DATA = 1, KIND_SECTION = 3 };
enum { FLAG_WEAK = 0x1, FLAG_UNDEFINED = 0x10, FLAG_NAMED = 0x40 };

// These take from the front of `*rest`, whose data becomes null if it is too short.
static slice_t take(slice_t *rest, uint64_t bytes) {
    slice_t taken = bytes <= rest->size && rest->data ? slice_head(*rest, bytes) : (slice_t){0};
    *rest = taken.data ? (slice_t){rest->data + bytes, rest->size - bytes} : taken;
    return taken;
}

static uint64_t take_number(slice_t *rest) {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        slice_t byte = take(rest, 1);
        number |= byte.data ? (uint64_t)(*byte.data & 0x7f) << shift : 0;
        if (!byte.data || !(*byte.data & 0x80)) {
            break;
        }
    }
    return number;
}

static slice_t take_sized(slice_t *rest) {
    return take(rest, take_number(rest));
}

typedef struct {
    slice_t name;
    uint64_t index; // among the functions, the imported ones first
    bool weak;
} symbol_t;

// Whether the symbol is a function with a body.
static bool take_symbol(slice_t *rest, symbol_t *symbol) {
    uint64_t kind = take_number(rest);
    uint64_t flags = take_number(rest);
    bool defined = !(flags & FLAG_UNDEFINED);
    if (kind == KIND_DATA) {
        take_sized(rest);
        for (int field = 0; defined && field < 3; field++) {
            take_number(rest);
        }
        return false;
    }
    *symbol = (symbol_t){.index = take_number(rest), .weak = flags & FLAG_WEAK};
    if (kind != KIND_SECTION && (defined || (flags & FLAG_NAMED))) {
        symbol->name = take_sized(rest);
    }
    return kind == KIND_FUNCTION && defined && rest->data;
}

static void visit_functions(slice_t code, slice_t symbols, wasm_visit_t visit, void *context) {
    symbol_t *found = memory_new(symbols.size / 3 + 1, sizeof *found);
    size_t count = 0;
    uint64_t imports = UINT64_MAX; // every body has a symbol, so the lowest index is the first's
    for (uint64_t left = take_number(&symbols); left > 0 && symbols.size > 0; left--) {
        if (take_symbol(&symbols, &found[count])) {
            imports = found[count].index < imports ? found[count].index : imports;
            count++;
        }
    }
    uint64_t bodies = take_number(&code);
    bodies = bodies < code.size ? bodies : code.size;
    uint64_t *bytes = memory_new(bodies + 1, sizeof *bytes);
    for (uint64_t i = 0; i < bodies; i++) {
        size_t before = code.size;
        take_sized(&code);
        bytes[i] = before - code.size;
    }
    for (size_t i = 0; i < count; i++) {
        uint64_t body = found[i].index - imports;
        if (body < bodies && bytes[body]) {
            visit(context, found[i].name, bytes[body], found[i].weak);
            bytes[body] = 0; // any later symbol is an alias
        }
    }
    free(bytes);
    free(found);
}

static slice_t find_symbols(slice_t linking) {
    take_number(&linking); // its version
    while (linking.size > 0) {
        uint64_t kind = take_number(&linking);
        slice_t part = take_sized(&linking);
        if (kind == SYMBOL_TABLE) {
            return part;
        }
    }
    return (slice_t){0};
}

bool wasm_is_file(slice_t file) {
    return file.size >= HEADER_BYTES && memcmp(file.data, "\0asm", 4) == 0;
}

status_t wasm_measure(slice_t file, wasm_sizes_t *sizes, wasm_visit_t visit, void *context,
                      err_t *err) {
    *sizes = (wasm_sizes_t){0};
    slice_t code = {0};
    slice_t symbols = {0};
    for (take(&file, HEADER_BYTES); file.size > 0;) {
        uint64_t kind = take_number(&file);
        slice_t section = take_sized(&file);
        if (kind == SECTION_CODE) {
            code = section;
        } else if (kind == SECTION_DATA) {
            sizes->data_bytes = section.size;
        } else if (kind == SECTION_CUSTOM && slice_is(take_sized(&section), "linking")) {
            symbols = find_symbols(section);
        }
    }
    if (!file.data) {
        return err_set(err, OPTFLEET_FAILED, "the WebAssembly file is truncated");
    }
    sizes->code_bytes = code.size;
    if (visit) {
        visit_functions(code, symbols, visit, context);
    }
    return OPTFLEET_OK;
}
