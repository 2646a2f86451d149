#include "client/program/source.h"

#include "client/program/compile.h"
#include "client/util/path.h"
#include "common/env/ir_file.h"
#include "common/os/file.h"

enum { LONGEST_NAME = 4096 };

// Text for the wire and the log, which is UTF-8 and of limited length.
static slice_t copy_name(arena_t *arena, slice_t name) {
    slice_t copy = arena_copy(arena, slice_head(name, LONGEST_NAME));
    text_make_utf8((char *)copy.data);
    return copy;
}

// A worker would refuse it too, but only after it has travelled.
static status_t check_ir(slice_t file, const char *path, bool named, err_t *err) {
    ir_modules_t modules = {0};
    status_t status = ir_file_open(file, path, &modules, err);
    if (status == OPTFLEET_OK && modules.count == 0 && !named && !ir_file_is_text(file)) {
        status = err_set(err, OPTFLEET_BAD_PROGRAM,
                         "cannot tell what %s is; a program is a source such as .c or .cpp, IR "
                         "such as .ll or .bc, or a .toml manifest of those",
                         path);
    }
    free(modules.at);
    return status;
}

// Sets the unit's language, which is null for IR.
static status_t read_ir(unit_t *unit, const char *path, const optfleet_source_options_t *options,
                        buffer_t *ir, err_t *err) {
    if (unit->data.data) {
        buffer_append(ir, unit->data.data, unit->data.size);
    } else if (path_is_folder(path)) {
        return err_set(err, OPTFLEET_BAD_PROGRAM,
                       "%s is a folder; name a program in it, as 'optfleet datasets programs' "
                       "lists them",
                       path);
    } else {
        TRY(file_read(path, WIRE_MAX_PAYLOAD_BYTES, ir, err));
    }
    if (ir->size == 0) {
        return err_set(err, OPTFLEET_BAD_PROGRAM, "%s is empty", path);
    }
    bool named = unit->language || plan_knows_suffix(path, &unit->language) ||
                 text_ends_with(path, SOURCE_GENERATED_SUFFIX);
    if (!unit->language) {
        return check_ir(buffer_slice(ir), path, named, err);
    }
    buffer_release(ir);
    return compile_unit(unit, options, ir, err);
}

static const char *keep_joined(arena_t *arena, const char *first, const char *second) {
    SCOPED_TEXT joined = text_format("%s%s", first, second);
    return arena_copy(arena, slice_of(joined)).data;
}

static status_t keep(optfleet_source_t *source, const unit_t *unit, slice_t ir, err_t *err) {
    source->bytes += ir.size;
    if (source->bytes > WIRE_MAX_PAYLOAD_BYTES) {
        return err_set(err, OPTFLEET_OVERLOADED, "a program is limited to %zu MiB of IR",
                       WIRE_MAX_PAYLOAD_BYTES / MIB);
    }
    blob_t *file = &source->files[source->count];
    *file = (blob_t){digest_of(ir), copy_name(&source->arena, slice_of(unit->path)),
                     arena_copy(&source->arena, ir)};
    source->ir_names[source->count++] =
        keep_joined(&source->arena, file->name.data, unit->language ? ".bc" : "");
    return OPTFLEET_OK;
}

static status_t add_unit(optfleet_source_t *source, unit_t *unit,
                         const optfleet_source_options_t *options, err_t *err) {
    SCOPED_TEXT path = path_join(unit->folder, unit->path);
    SCOPED_BUFFER ir = {0};
    TRY(read_ir(unit, path, options, &ir, err));
    return keep(source, unit, buffer_slice(&ir), err);
}

static status_t adopt_manifest(optfleet_source_t *source, plan_t *plan, err_t *err) {
    manifest_t *manifest = source->manifest = plan->manifest;
    plan->manifest = NULL;
    source->ir_names[source->count] = EXPORTED_MANIFEST;
    for (size_t i = 0; i < manifest->input_count; i++) {
        source->ir_names[source->count + 1 + i] =
            keep_joined(&source->arena, EXPORTED_INPUT, manifest->inputs[i].name.data);
    }
    return manifest_seal(manifest, err);
}

static status_t build(optfleet_source_t *source, plan_t *plan,
                      const optfleet_source_options_t *options, err_t *err) {
    if (plan->count == 0 || plan->count > WIRE_MAX_SOURCES) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "a program has 1 to %d sources, not %zu",
                       WIRE_MAX_SOURCES, plan->count);
    }
    size_t extra = plan->manifest ? 1 + plan->manifest->input_count : 0;
    source->files = arena_new(&source->arena, plan->count, sizeof *source->files);
    source->ir_names = arena_new(&source->arena, plan->count + extra, sizeof *source->ir_names);
    for (size_t i = 0; i < plan->count; i++) {
        TRY(add_unit(source, &plan->units[i], options, err));
    }
    return plan->manifest ? adopt_manifest(source, plan, err) : OPTFLEET_OK;
}

static void name_source(optfleet_source_t *source, const optfleet_source_options_t *options) {
    SCOPED_BUFFER joined = {0};
    for (size_t i = 0; i < options->input_count; i++) {
        if (!path_after(options->inputs[i].path, "run://")) {
            buffer_print(&joined, "%s%s", joined.size ? "+" : "", options->inputs[i].path);
        }
    }
    source->name =
        copy_name(&source->arena, options->name ? slice_of(options->name) : buffer_slice(&joined));
}

status_t source_from_plan(plan_t *plan, const optfleet_source_options_t *options,
                          optfleet_source_t **source, err_t *err) {
    *source = memory_new(1, sizeof **source);
    (*source)->references = 1;
    status_t status = build(*source, plan, options, err);
    if (status == OPTFLEET_OK) {
        name_source(*source, options);
    } else {
        optfleet_source_destroy(source);
    }
    return status;
}

optfleet_source_t *source_retain(optfleet_source_t *source) {
    source->references++;
    return source;
}

void optfleet_source_destroy(optfleet_source_t **source) {
    optfleet_source_t *released = *source;
    *source = NULL;
    if (released && --released->references == 0) {
        manifest_destroy(&released->manifest);
        arena_release(&released->arena);
        free(released);
    }
}

const char *optfleet_source_name(const optfleet_source_t *source) {
    return source->name.data;
}

bool optfleet_source_is_runnable(const optfleet_source_t *source) {
    return source->manifest != NULL;
}

optfleet_input_t optfleet_source_file(const optfleet_source_t *source, size_t index) {
    const manifest_t *manifest = source->manifest;
    slice_t data;
    if (index < source->count) {
        data = source->files[index].data;
    } else if (manifest && index == source->count) {
        data = buffer_slice(&manifest->text);
    } else if (manifest && index - source->count <= manifest->input_count) {
        data = manifest->inputs[index - source->count - 1].data;
    } else {
        return (optfleet_input_t){0};
    }
    return (optfleet_input_t){source->ir_names[index], data.data, data.size};
}
