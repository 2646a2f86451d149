#include "client/source/reference.h"

#include "client/program/compile.h"
#include "client/source/locate.h"

static status_t measure_unit(unit_t unit, const optfleet_source_options_t *options,
                             sections_t *sections, err_t *err) {
    if (!unit.language && (!plan_knows_suffix(unit.path, &unit.language) || !unit.language)) {
        return err_set(err, OPTFLEET_NOT_FOUND, "%s is not a source", unit.path);
    }
    unit.to_small_object = true;
    SCOPED_BUFFER object = {0};
    TRY(compile_unit(&unit, options, &object, err));
    return sections_add(sections, buffer_slice(&object), err);
}

status_t reference_measure(const optfleet_source_options_t *options, sections_t *sections,
                           err_t *err) {
    *sections = (sections_t){0};
    plan_t plan = {.llvm_major = options->llvm_major,
                   .interrupt = {options->interrupt, options->interrupt_context}};
    status_t status = OPTFLEET_OK;
    for (size_t i = 0; i < options->input_count && status == OPTFLEET_OK; i++) {
        status = locate_program(options->inputs[i].path, &plan, err);
    }
    for (size_t i = 0; i < plan.count && status == OPTFLEET_OK; i++) {
        status = measure_unit(plan.units[i], options, sections, err);
    }
    plan_release(&plan);
    return status;
}
