#include "cli/tune/unit.h"

#include "common/env/elf.h"
#include "common/env/sections.h"
#include "common/env/symbols.h"

void measurement_release(measurement_t *measurement) {
    buffer_release(&measurement->table);
    argv_release(&measurement->defined);
    argv_release(&measurement->needed);
}

static void add_symbol(void *context, slice_t name, bool defined) {
    measurement_t *measurement = context;
    argv_add(defined ? &measurement->defined : &measurement->needed, "%.*s", SLICE_ARGS(name));
}

static status_t measure_object(const buffer_t *object, measurement_t *measurement, err_t *err) {
    sections_t sections = {0};
    TRY(sections_add(&sections, buffer_slice(object), err));
    measurement->code_bytes = sections.code_bytes;
    measurement->bytes = sections.code_bytes + sections.read_only_bytes + sections.data_bytes;
    elf_t elf;
    if (elf_open(buffer_slice(object), &elf, NULL) == OPTFLEET_OK) {
        measurement->machine = (unsigned)ELF_READ(&elf, 0, Ehdr, e_machine);
        symbols_visit_globals(&elf, add_symbol, measurement);
        for (uint64_t i = 0; i < elf.sections; i++) {
            measurement->bytes -= elf_dropped_bytes(&elf, elf_section(&elf, i));
        }
    }
    return symbols_write_sizes(buffer_slice(object), &measurement->table, err);
}

static status_t apply_one(const tuned_unit_t *unit, const buffer_t *module, const char *word,
                          buffer_t *result, err_t *err) {
    const argv_t words = {(char *[]){(char *)word, NULL}, 1};
    return invocation_apply(&unit->invocation, buffer_slice(module), &words, result, err);
}

static status_t measure_level(const tuned_unit_t *unit, const char *level,
                              measurement_t *measurement, err_t *err) {
    SCOPED_BUFFER object = {0};
    TRY(invocation_compile(&unit->invocation, level, &object, err));
    return measure_object(&object, measurement, err);
}

status_t unit_prepare(tuned_unit_t *unit, err_t *err) {
    pthread_mutex_init(&unit->prefix.lock, NULL);
    TRY(invocation_find_key(&unit->invocation, unit->module_key, err));
    measurement_t *own = &unit->baseline;
    TRY(measure_level(unit, unit->invocation.level, own, err));
    if (strcmp(unit->invocation.level, "-Oz") == 0) {
        return OPTFLEET_OK;
    }
    measurement_t small = {0};
    status_t status = measure_level(unit, "-Oz", &small, err);
    if (status == OPTFLEET_OK && small.bytes <= own->bytes) {
        buffer_release(&own->table);
        own->table = small.table;
        own->bytes = small.bytes;
        own->code_bytes = small.code_bytes;
        small.table = (buffer_t){0};
    }
    measurement_release(&small);
    return status;
}

static void cut(prefix_t *prefix, size_t count) {
    for (; prefix->actions.count > count; prefix->actions.count--) {
        free(prefix->actions.words[prefix->actions.count - 1]);
        buffer_release(&prefix->modules[prefix->actions.count]);
    }
}

// Debug info is left out while searching, since it takes time and changes next to nothing.
static status_t begin_prefix(tuned_unit_t *unit, err_t *err) {
    SCOPED_BUFFER module = {0};
    buffer_t stripped = {0};
    status_t status = invocation_front_end(&unit->invocation, &module, NULL, err);
    status = status == OPTFLEET_OK ? apply_one(unit, &module, "--strip", &stripped, err) : status;
    if (status != OPTFLEET_OK) {
        buffer_release(&stripped);
        return status;
    }
    unit->prefix.modules = memory_grow(NULL, &unit->prefix.capacity, 1, sizeof(buffer_t));
    unit->prefix.modules[0] = stripped;
    return OPTFLEET_OK;
}

// Copies the module after the first `count` actions.
static status_t reach(tuned_unit_t *unit, const argv_t *actions, size_t count, buffer_t *module,
                      err_t *err) {
    prefix_t *prefix = &unit->prefix;
    TRY(prefix->modules ? OPTFLEET_OK : begin_prefix(unit, err));
    for (size_t i = 0; i < count; i++) {
        if (i < prefix->actions.count && strcmp(prefix->actions.words[i], actions->words[i]) == 0) {
            continue;
        }
        cut(prefix, i);
        buffer_t next = {0};
        if (apply_one(unit, &prefix->modules[i], actions->words[i], &next, err) != OPTFLEET_OK) {
            buffer_release(&next);
            return err->status;
        }
        prefix->modules = memory_grow(prefix->modules, &prefix->capacity, i + 2, sizeof next);
        prefix->modules[i + 1] = next;
        argv_add(&prefix->actions, "%s", actions->words[i]);
    }
    buffer_append(module, prefix->modules[count].data, prefix->modules[count].size);
    return OPTFLEET_OK;
}

static status_t lower(const tuned_unit_t *unit, const candidate_t *candidate, slice_t module,
                      measurement_t *measurement, err_t *err) {
    static const char *const APART[] = {
        "-ffunction-sections",        "-fdata-sections", "-funique-section-names",        "-mllvm",
        "-enable-global-merge=false", "-mllvm",          "-enable-machine-outliner=never"};
    SCOPED_ARGV flags = {0};
    tuning_add_flags(candidate->codegen, &flags);
    for (size_t i = 0; i < COUNT_OF(APART) && candidate->kind == MEASURE_FUNCTIONS; i++) {
        argv_add(&flags, "%s", APART[i]);
    }
    SCOPED_BUFFER object = {0};
    TRY(invocation_back_end(&unit->invocation, module, &flags, &object, NULL, err));
    return measure_object(&object, measurement, err);
}

status_t unit_measure(tuned_unit_t *unit, const candidate_t *candidate, measurement_t *measurement,
                      err_t *err) {
    const argv_t *actions = &candidate->actions;
    size_t shared = candidate->shared;
    SCOPED_BUFFER module = {0};
    pthread_mutex_lock(&unit->prefix.lock);
    status_t status = reach(unit, actions, shared, &module, err);
    pthread_mutex_unlock(&unit->prefix.lock);
    const argv_t own = {actions->words + shared, actions->count - shared};
    if (status == OPTFLEET_OK && own.count > 0) {
        status = invocation_apply(&unit->invocation, buffer_slice(&module), &own, &module, err);
    }
    if (status == OPTFLEET_OK) {
        status = candidate->kind == MEASURE_ADVICE
                     ? apply_one(unit, &module, "--print=advice", &measurement->table, err)
                     : lower(unit, candidate, buffer_slice(&module), measurement, err);
    }
    return status;
}

status_t unit_verify(const tuned_unit_t *unit, const char *recipe, measurement_t *measurement,
                     err_t *err) {
    SCOPED_BUFFER module = {0};
    SCOPED_BUFFER object = {0};
    TRY(invocation_front_end(&unit->invocation, &module, NULL, err));
    TRY(invocation_follow(&unit->invocation, buffer_slice(&module), unit->module_key, recipe,
                          &object, NULL, err));
    return measure_object(&object, measurement, err);
}

size_t unit_kept_bytes(const tuned_unit_t *unit) {
    return unit->prefix.modules ? unit->prefix.modules[0].size * (unit->prefix.actions.count + 1)
                                : 0;
}

void unit_forget(tuned_unit_t *unit) {
    prefix_t *prefix = &unit->prefix;
    cut(prefix, 0);
    if (prefix->modules) {
        buffer_release(&prefix->modules[0]);
    }
    argv_release(&prefix->actions);
    free(prefix->modules);
    prefix->modules = NULL;
    prefix->capacity = 0;
}

const unit_recipe_t *unit_recipe(const tuned_unit_t *unit) {
    return unit->found.text ? &unit->found : &unit->earlier;
}

void unit_release(tuned_unit_t *unit) {
    unit_forget(unit);
    tuner_destroy(&unit->tuner);
    invocation_release(&unit->invocation);
    measurement_release(&unit->baseline);
    recipes_assign(&unit->earlier, NULL);
    recipes_assign(&unit->found, NULL);
    free(unit->name);
}
