#include "common/env/ir_file.h"

#include "common/env/bitstream.h"

#include <ar.h>

#define WRAPPER_MAGIC "\xde\xc0\x17\x0b"

static slice_t skip(slice_t data, size_t bytes) {
    bytes = bytes < data.size ? bytes : data.size;
    return (slice_t){data.data + bytes, data.size - bytes};
}

// From the first `text` on, or absent.
static slice_t find(slice_t data, const char *text) {
    const char *at = data.size ? memmem(data.data, data.size, text, strlen(text)) : NULL;
    return at ? skip(data, (size_t)(at - data.data)) : (slice_t){0};
}

// Apple's targets put a header with an offset and a size before bitcode.
static slice_t unwrap(slice_t file) {
    if (!slice_starts_with(file, WRAPPER_MAGIC)) {
        return file;
    }
    bits_t bits = {file, 64};
    slice_t rest = skip(file, bits_fixed(&bits, 32));
    return slice_head(rest, bits_fixed(&bits, 32));
}

static bool is_object(slice_t file) {
    // ELF; Mach-O of 64 bits, 32 bits and several machines; WebAssembly; COFF for x86-64, AArch64
    // and x86.
    static const slice_t MAGICS[] = {
        {"\177ELF", 4}, {"\xcf\xfa\xed\xfe", 4}, {"\xce\xfa\xed\xfe", 4}, {"\xca\xfe\xba\xbe", 4},
        {"\0asm", 4},   {"\x64\x86", 2},         {"\x64\xaa", 2},         {"\x4c\x01", 2}};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(MAGICS); i++) {
        found = found || slice_equal(slice_head(file, MAGICS[i].size), MAGICS[i]);
    }
    return found;
}

// After its version, a real module enters a block of its own. An index lists other modules there,
// and the summary of one module defines how it spells the name of its source.
static bool is_summary(block_t module) {
    bits_t *bits = &module.content;
    if (module.id != BLOCK_MODULE || bits_fixed(bits, module.width) != BITSTREAM_PLAIN_RECORD ||
        bits_variable(bits, 6) != 1 || bits_variable(bits, 6) != 1) {
        return false;
    }
    bits_variable(bits, 6);
    unsigned next = bits_fixed(bits, module.width);
    return next == BITSTREAM_DEFINE_ABBREVIATION ||
           (next == BITSTREAM_ENTER_BLOCK && bits_variable(bits, 8) == BLOCK_MODULE_PATHS);
}

static const char *const TEXT_STARTS[] = {"; ModuleID = ", "source_filename = \"",
                                          "target datalayout = \"", "target triple = \""};

static bool starts_as_text(slice_t line) {
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(TEXT_STARTS); i++) {
        found = found || slice_starts_with(line, TEXT_STARTS[i]);
    }
    return found;
}

ir_file_kind_t ir_file_kind(slice_t head) {
    slice_t stream = unwrap(head);
    if (slice_starts_with(stream, BITSTREAM_MAGIC)) {
        block_t first = bits_block(skip(stream, 4));
        size_t before = first.id == BLOCK_IDENTIFICATION ? first.bytes : 0;
        return is_summary(bits_block(skip(stream, 4 + before))) ? IR_FILE_SUMMARY : IR_FILE_PROGRAM;
    }
    return is_object(head)        ? IR_FILE_OBJECT
           : starts_as_text(head) ? IR_FILE_PROGRAM
                                  : IR_FILE_OTHER;
}

bool ir_file_is_text(slice_t file) {
    for (slice_t rest = file; rest.size > 0;) {
        const char *end = memchr(rest.data, '\n', rest.size);
        slice_t line = slice_head(rest, end ? (size_t)(end - rest.data) : rest.size);
        if (starts_as_text(line) || (slice_starts_with(line, "define ") && find(line, " @").data)) {
            return true;
        }
        rest = skip(rest, line.size + 1);
    }
    return false;
}

static status_t refuse(const char *name, const char *cause, err_t *err) {
    return err_set(err, OPTFLEET_BAD_PROGRAM, "%s %s", name, cause);
}

static const char DAMAGED[] = "is damaged or truncated bitcode; make the file again";

// Reads the blocks after one magic number, and leaves `rest` at whatever follows them.
static status_t add_stream(slice_t *rest, const char *name, ir_modules_t *modules, err_t *err) {
    const size_t first = modules->count;
    size_t without_strings = first;
    *rest = skip(*rest, 4);
    const char *start = rest->data;
    for (block_t block = bits_block(*rest);
         block.id == BLOCK_IDENTIFICATION || block.id == BLOCK_MODULE ||
         block.id == BLOCK_STRINGS || block.id == BLOCK_SYMBOLS;
         block = bits_block(*rest)) {
        if (block.bytes > rest->size) {
            return refuse(name, DAMAGED, err);
        }
        if (is_summary(block)) {
            return refuse(name,
                          "is a ThinLTO index or summary, which has no code; name the module that "
                          "it describes",
                          err);
        }
        for (; block.id == BLOCK_STRINGS && without_strings < modules->count; without_strings++) {
            modules->at[without_strings].strings = slice_head(*rest, block.bytes);
        }
        *rest = skip(*rest, block.bytes);
        if (block.id == BLOCK_MODULE) {
            modules->at = memory_grow(modules->at, &modules->capacity, modules->count + 1,
                                      sizeof *modules->at);
            modules->at[modules->count++] = (ir_module_t){{start, (size_t)(rest->data - start)}};
        }
        start = block.id == BLOCK_IDENTIFICATION ? start : rest->data;
    }
    return modules->count > first ? OPTFLEET_OK : refuse(name, DAMAGED, err);
}

// A linker joins the sections of its inputs, with padding. Bitcode marks its own start and end, so
// no format of object needs to be parsed.
static status_t add_streams(slice_t data, const char *name, ir_modules_t *modules, err_t *err) {
    // The magic number, and the start of the block that names the producer.
    static const char START[] = BITSTREAM_MAGIC "\x35\x14";
    for (slice_t rest = find(data, START); rest.data; rest = find(rest, START)) {
        TRY(add_stream(&rest, name, modules, err));
    }
    return OPTFLEET_OK;
}

static status_t open_object(slice_t file, const char *name, ir_modules_t *modules, err_t *err) {
    size_t before = modules->count;
    if (find(file, ".llvmbc").data || find(file, ".llvm.lto").data || find(file, "__LLVM").data) {
        TRY(add_streams(file, name, modules, err));
    }
    if (modules->count > before) {
        return OPTFLEET_OK;
    }
    return refuse(name,
                  find(file, ".gnu.lto_").data
                      ? "holds gcc's LTO code, which is not LLVM IR; name its sources instead, or "
                        "build it with clang -flto"
                      : "is machine code with no bitcode in it; name its sources instead, or "
                        "build it with clang -flto or -fembed-bitcode",
                  err);
}

static status_t open_binary(slice_t file, const char *name, ir_modules_t *modules, err_t *err) {
    if (is_object(file)) {
        return open_object(file, name, modules, err);
    }
    slice_t rest = unwrap(file);
    if (slice_starts_with(rest, BITSTREAM_MAGIC)) {
        TRY(add_stream(&rest, name, modules, err));
        return add_streams(skip(file, (size_t)(rest.data - file.data)), name, modules, err);
    }
    return slice_starts_with(file, WRAPPER_MAGIC) ? refuse(name, DAMAGED, err) : OPTFLEET_OK;
}

static size_t read_decimal(slice_t field) {
    char text[20];
    text_print(text, sizeof text, "%.*s", SLICE_ARGS(field));
    return strtoul(text, NULL, 10);
}

// GNU keeps long names in a member "//", and BSD before the content, which this then skips.
static slice_t member_name(slice_t field, slice_t long_names, slice_t *content) {
    slice_t name = field;
    if (slice_starts_with(field, "#1/")) {
        name = slice_head(*content, read_decimal(skip(field, 3)));
        *content = skip(*content, name.size);
    } else if (field.data[0] == '/' && field.data[1] >= '0' && field.data[1] <= '9') {
        name = skip(long_names, read_decimal(skip(field, 1)));
    }
    size_t size = 0;
    while (size < name.size && !strchr("/ \n", name.data[size])) {
        size++;
    }
    return slice_head(name, size);
}

static status_t open_archive(slice_t file, const char *name, ir_modules_t *modules, err_t *err) {
    slice_t long_names = {"", 0};
    for (slice_t rest = skip(file, SARMAG); rest.size > 0;) {
        struct ar_hdr header = {0};
        memcpy(&header, rest.data, slice_head(rest, sizeof header).size);
        size_t bytes = read_decimal((slice_t){header.ar_size, sizeof header.ar_size});
        slice_t content = slice_head(skip(rest, sizeof header), bytes);
        if (content.size < bytes || memcmp(header.ar_fmag, ARFMAG, sizeof header.ar_fmag) != 0) {
            return refuse(name, "is a damaged or truncated archive; make the file again", err);
        }
        slice_t field = slice_head(rest, sizeof header.ar_name);
        slice_t member = member_name(field, long_names, &content);
        long_names = slice_starts_with(field, "// ") ? content : long_names;
        // Tables of names and symbols, and rustc's metadata, hold no code.
        if (member.size > 0 && !slice_starts_with(member, "__.SYMDEF") &&
            !slice_is(member, "lib.rmeta")) {
            char both[600];
            text_print(both, sizeof both, "%s(%.*s)", name, SLICE_ARGS(slice_head(member, 200)));
            TRY(open_binary(content, both, modules, err));
        }
        rest = skip(rest, sizeof header + bytes + bytes % 2);
    }
    return modules->count > 0
               ? OPTFLEET_OK
               : refuse(name, "is an archive with no bitcode in it; unpack it with 'ar x'", err);
}

status_t ir_file_open(slice_t file, const char *name, ir_modules_t *modules, err_t *err) {
    static const char PACKED[] = "is compressed; unpack it first";
    static const char *const REFUSED[][2] = {
        {"!<thin>\n", "is a thin archive; name the files that 'ar t' lists for it"},
        {"\x1f\x8b", PACKED},
        {"\x28\xb5\x2f\xfd", PACKED},
        {"\3757zXZ", PACKED},
        {"BZh", PACKED},
        {"PK\3\4", PACKED},
        {"version https://git-lfs", "is a Git LFS pointer; fetch the file with 'git lfs pull'"},
        {"CPCH", "is a precompiled header or module; name a source that uses it"},
        {"gpch", "is a precompiled header; name a source that uses it"},
        {"ML\xefR", "is MLIR, not LLVM IR; convert it with mlir-translate"},
        {"\3\2\x23\7", "is SPIR-V, not LLVM IR; convert it with llvm-spirv -r"},
        {"\xff\xfe", "is UTF-16; save it as UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(REFUSED); i++) {
        if (slice_starts_with(file, REFUSED[i][0])) {
            return refuse(name, REFUSED[i][1], err);
        }
    }
    return (slice_starts_with(file, ARMAG) ? open_archive : open_binary)(file, name, modules, err);
}

void ir_module_write(ir_module_t module, buffer_t *bitcode) {
    buffer_append_text(bitcode, BITSTREAM_MAGIC);
    buffer_append(bitcode, module.blocks.data, module.blocks.size);
    if (module.strings.data) {
        buffer_append(bitcode, module.strings.data, module.strings.size);
    }
}
