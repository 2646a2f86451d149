#include "client/program/source.h"

#include "client/program/compile.h"
#include "client/program/locate.h"
#include "client/sized.h"
#include "common/os/file.h"

enum { LONGEST_NAME = 4096 };

typedef struct {
    const char *suffix;
    const char *language; // null for IR
} format_t;

static const format_t FORMATS[] = {
    {".c", "c"}, {".cc", "c++"}, {".cpp", "c++"}, {".cxx", "c++"}, {".ll", NULL}, {".bc", NULL},
};

static const format_t *format_of(const char *path) {
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++) {
        if (text_ends_with(path, FORMATS[i].suffix)) {
            return &FORMATS[i];
        }
    }
    return NULL;
}

// Text for the wire and the log, which is UTF-8 and of limited length.
static slice_t copy_name(arena_t *arena, slice_t name) {
    slice_t copy = arena_copy(arena, slice_head(name, LONGEST_NAME));
    text_make_utf8((char *)copy.data);
    return copy;
}

static status_t read_ir(const optfleet_input_t *input, const optfleet_source_options_t *options,
                        buffer_t *ir, err_t *err) {
    if (input->data) {
        buffer_append(ir, input->data, input->bytes);
    } else {
        TRY(file_read(input->path, WIRE_MAX_PAYLOAD_BYTES, ir, err));
    }
    const format_t *format = format_of(input->path);
    if (!format) {
        return err_set(err, OPTFLEET_BAD_PROGRAM,
                       "cannot tell what %s is; a program ends in .c, .cc, .cpp, .cxx, .ll or .bc",
                       input->path);
    }
    if (ir->size == 0) {
        return err_set(err, OPTFLEET_BAD_PROGRAM, "%s is empty", input->path);
    }
    if (!format->language) {
        return OPTFLEET_OK;
    }
    buffer_release(ir);
    return compile_input(input, format->language, options, ir, err);
}

static status_t keep(optfleet_source_t *source, const char *path, slice_t ir, err_t *err) {
    source->bytes += ir.size;
    if (source->bytes > WIRE_MAX_PAYLOAD_BYTES) {
        return err_set(err, OPTFLEET_OVERLOADED, "a program is limited to %zu MiB of IR",
                       WIRE_MAX_PAYLOAD_BYTES / MIB);
    }
    blob_t *file = &source->files[source->count];
    *file = (blob_t){digest_of(ir), copy_name(&source->arena, slice_of(path)),
                     arena_copy(&source->arena, ir)};
    char *ir_name = text_format("%s%s", file->name.data, format_of(path)->language ? ".bc" : "");
    source->ir_names[source->count++] = arena_copy(&source->arena, slice_of(ir_name)).data;
    free(ir_name);
    return OPTFLEET_OK;
}

static status_t add_input(optfleet_source_t *source, optfleet_input_t input,
                          const optfleet_source_options_t *options, err_t *err) {
    if (!input.path) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "each input needs a path, such as \"main.c\"");
    }
    char *located = NULL;
    if (!input.data) {
        TRY(locate_program(input.path, &located, err));
        input.path = located;
    }
    buffer_t ir = {0};
    status_t status = read_ir(&input, options, &ir, err);
    if (status == OPTFLEET_OK) {
        status = keep(source, input.path, buffer_slice(&ir), err);
    }
    buffer_release(&ir);
    free(located);
    return status;
}

static void name_source(optfleet_source_t *source, const optfleet_source_options_t *options) {
    buffer_t joined = {0};
    for (size_t i = 0; i < options->input_count; i++) {
        buffer_append_text(&joined, i ? "+" : "");
        buffer_append_text(&joined, options->inputs[i].path);
    }
    source->name =
        copy_name(&source->arena, options->name ? slice_of(options->name) : buffer_slice(&joined));
    buffer_release(&joined);
}

status_t optfleet_source_new(const optfleet_source_options_t *options, optfleet_source_t **source,
                             err_t *error) {
    optfleet_source_options_t own;
    *source = NULL;
    TRY(sized_copy(&own, sizeof own, options, error));
    if (own.input_count == 0 || own.input_count > WIRE_MAX_SOURCES) {
        return err_set(error, OPTFLEET_BAD_ARGUMENT, "a program has 1 to %d inputs, not %zu",
                       WIRE_MAX_SOURCES, own.input_count);
    }
    optfleet_source_t *made = memory_new(1, sizeof *made);
    made->references = 1;
    made->files = arena_new(&made->arena, own.input_count, sizeof *made->files);
    made->ir_names = arena_new(&made->arena, own.input_count, sizeof *made->ir_names);
    for (size_t i = 0; i < own.input_count; i++) {
        status_t status = add_input(made, own.inputs[i], &own, error);
        if (status != OPTFLEET_OK) {
            optfleet_source_destroy(&made);
            return status;
        }
    }
    name_source(made, &own);
    *source = made;
    return OPTFLEET_OK;
}

optfleet_source_t *source_retain(optfleet_source_t *source) {
    source->references++;
    return source;
}

void optfleet_source_destroy(optfleet_source_t **source) {
    optfleet_source_t *released = *source;
    *source = NULL;
    if (released && --released->references == 0) {
        arena_release(&released->arena);
        free(released);
    }
}

const char *optfleet_source_name(const optfleet_source_t *source) {
    return source->name.data;
}

optfleet_input_t optfleet_source_file(const optfleet_source_t *source, size_t index) {
    if (index >= source->count) {
        return (optfleet_input_t){0};
    }
    slice_t ir = source->files[index].data;
    return (optfleet_input_t){source->ir_names[index], ir.data, ir.size};
}
