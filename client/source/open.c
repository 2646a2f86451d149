#include "client/source/open.h"

#include "client/source/locate.h"
#include "client/util/path.h"
#include "client/util/sized.h"

enum { MOST_INPUTS = WIRE_MAX_SOURCES + 1 + MANIFEST_MAX_INPUTS };

static status_t plan_input(plan_t *plan, optfleet_input_t input, err_t *err) {
    if (!input.path) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "each input needs a path, such as \"main.c\"");
    }
    slice_t data = {input.data, input.data ? input.bytes : 0};
    if (strcmp(input.path, EXPORTED_MANIFEST) == 0) {
        manifest_t *manifest = NULL;
        TRY(manifest_parse(data, input.path, NULL, &manifest, err));
        return plan_set_manifest(plan, &manifest, err);
    }
    if (plan->manifest && path_after(input.path, EXPORTED_INPUT)) {
        return manifest_fill(plan->manifest, input.path + strlen(EXPORTED_INPUT), data, err);
    }
    return data.data ? plan_add_file(plan, input.path, data, err)
                     : locate_program(input.path, plan, err);
}

static status_t make_plan(plan_t *plan, const optfleet_source_options_t *options, err_t *err) {
    for (size_t i = 0; i < options->cflag_count; i++) {
        plan->at_o1 |= strcmp(options->cflags[i], "-O1") == 0;
    }
    for (size_t i = 0; i < options->input_count; i++) {
        TRY(plan_input(plan, options->inputs[i], err));
    }
    return OPTFLEET_OK;
}

status_t source_build(const optfleet_source_options_t *options, optfleet_source_t **source,
                      plan_files_t *used, err_t *error) {
    optfleet_source_options_t own;
    *source = NULL;
    TRY(sized_copy(&own, sizeof own, options, error));
    if (own.input_count == 0 || own.input_count > MOST_INPUTS) {
        return err_set(error, OPTFLEET_BAD_ARGUMENT, "a program has 1 to %d inputs, not %zu",
                       WIRE_MAX_SOURCES, own.input_count);
    }
    plan_t plan = {.llvm_major = own.llvm_major,
                   .interrupt = {own.interrupt, own.interrupt_context}};
    status_t status = make_plan(&plan, &own, error);
    if (used) {
        plan_list_files(&plan, used);
    }
    status = status == OPTFLEET_OK ? source_from_plan(&plan, &own, source, error) : status;
    plan_release(&plan);
    return status;
}

status_t optfleet_source_new(const optfleet_source_options_t *options, optfleet_source_t **source,
                             err_t *error) {
    return source_build(options, source, NULL, error);
}
