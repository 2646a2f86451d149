#include "cli/tune/project.h"

#include "client/program/command.h"
#include "client/util/path.h"
#include "common/os/diag.h"
#include "common/os/file.h"
#include "common/os/signals.h"

#include <math.h>

enum {
    MOST_STEPS = 6, // each costs `optfleet cc` a reading and a writing of the module
    MOST_COMPLAINTS = 5,
};

bool project_is_stopped(void *project) {
    return signals_stop_count() > ((project_t *)project)->stops_handled;
}

static void add_unit(void *context, const argv_t *words, const char *folder, const char *file) {
    project_t *project = context;
    project->units =
        memory_grow(project->units, &project->capacity, project->count + 1, sizeof(tuned_unit_t));
    tuned_unit_t *unit = &project->units[project->count++];
    char *real = realpath(file, NULL);
    *unit = (tuned_unit_t){.name = real ? real : text_copy(slice_of(file))};
    invocation_read(words, folder, &unit->invocation, &unit->failure);
    unit->invocation.interrupt = (interrupt_t){project_is_stopped, project};
}

// A name must not depend on where the project lies, so it leaves out the folder that all share. If
// the recipes lie above that, it starts from there, so that several projects can share their file.
static void shorten_names(project_t *project) {
    size_t shared = (size_t)(path_last(project->units[0].name) - project->units[0].name);
    char *folder = file_folder_of(project->output);
    char *home = realpath(folder, NULL);
    const char *below = home ? path_after(project->units[0].name, home) : NULL;
    shared = below && *below == '/' ? strlen(home) + 1 : shared;
    free(home);
    free(folder);
    for (size_t i = 0; i < project->count; i++) {
        while (shared > 0 &&
               (strncmp(project->units[i].name, project->units[0].name, shared) != 0 ||
                project->units[0].name[shared - 1] != '/')) {
            shared--;
        }
    }
    for (size_t i = 0; i < project->count; i++) {
        char *name = project->units[i].name;
        memmove(name, name + shared, strlen(name + shared) + 1);
        text_make_line(name);
    }
}

status_t project_read(project_t *project, const char *database, err_t *err) {
    project->copies = table_new(TABLE_UNLIMITED, free);
    project->symbols = table_new(TABLE_UNLIMITED, NULL);
    TRY(command_visit_database(database, add_unit, project, err));
    if (project->count == 0) {
        return err_set(err, OPTFLEET_NOT_FOUND, "%s has no command that compiles C or C++",
                       database);
    }
    shorten_names(project);
    if (file_has_content(project->output)) {
        TRY(recipes_read(project->output, &project->others, err));
    }
    for (size_t i = 0; i < project->others.count; i++) {
        tuning_t tuning = {0};
        if (tuning_read(slice_of(project->others.at[i].text), &tuning, err) != OPTFLEET_OK) {
            return err_set(err, err->status, "%s, unit %s: %s; correct or delete that line",
                           project->output, project->others.at[i].name, err->message);
        }
        tuning_release(&tuning);
    }
    return file_check_writable(project->output, err);
}

static void count_copies(project_t *project, slice_t table) {
    slice_t name;
    uint64_t size = 0;
    for (size_t at = 0; tuner_next_row(table, &at, &name, &size);) {
        if (strchr(name.data, '\n')[-1] == '1') { // the last column says that it is weak
            if (!table_get(project->copies, name)) {
                table_put(project->copies, name, memory_new(1, sizeof(size_t)), 0);
            }
            ++*(size_t *)table_get(project->copies, name);
        }
    }
}

static void add_symbols(project_t *project, const argv_t *names) {
    for (size_t i = 0; i < names->count; i++) {
        table_put(project->symbols, slice_of(names->words[i]), project, 0);
    }
}

// Other passes can call what the program lacks: memset() on a bare machine, or a C inline function
// that has no external definition. C++ promises a definition for each that it leaves to others.
bool project_can_link(const project_t *project, const tuned_unit_t *unit,
                      const measurement_t *measurement) {
    for (size_t i = 0; i < measurement->needed.count && !unit->is_tested; i++) {
        const char *name = measurement->needed.words[i];
        if (!path_after(name, "_Z") && !table_get(project->symbols, slice_of(name))) {
            return false;
        }
    }
    return true;
}

static risk_t risk_of_text(const char *text) {
    tuning_t tuning = {0};
    tuning_read(slice_of(text), &tuning, NULL);
    risk_t risk = tuning_risk(&tuning);
    tuning_release(&tuning);
    return risk;
}

// A recipe for an earlier content of the source is of no more use. One for other flags may be.
static void take_recipes(project_t *project, tuned_unit_t *unit) {
    for (size_t i = 0; i < project->others.count; i++) {
        unit_recipe_t *recipe = &project->others.at[i];
        bool fits = recipe->text && recipes_may_fit(recipe, &unit->invocation) &&
                    strcmp(recipe->module_key, unit->module_key) == 0;
        if (fits && (!recipe->untested || unit->is_tested)) {
            recipes_assign(recipe->untested ? &unit->found : &unit->earlier, recipe);
            recipes_assign(recipe, NULL);
        } else if (recipe->text && strcmp(recipe->name, unit->name) == 0 &&
                   strcmp(recipe->source_key, unit->invocation.source_key) != 0) {
            recipes_assign(recipe, NULL);
        }
    }
}

static void begin_unit(project_t *project, tuned_unit_t *unit) {
    take_recipes(project, unit);
    const unit_recipe_t *recipe = unit_recipe(unit);
    tuning_t start = {0};
    tuning_read(slice_of(recipe->text), &start, NULL);
    if (tuning_risk(&start) != RISK_NONE && !unit->is_tested) {
        diag("tune",
             "%s keeps its recipe: it was made with --test, and to change it needs that too",
             unit->name);
        tuning_release(&start);
        return;
    }
    unit->kept_cost = unit->baseline_cost =
        tuner_cost(project->copies, buffer_slice(&unit->baseline.table), unit->baseline.bytes);
    unit->verified_cost = INFINITY;
    unit->tuner = tuner_new(
        (tuner_options_t){project->seed + (uint64_t)(unit - project->units) + recipe->bytes_after,
                          unit->is_tested ? RISK_UNPROVEN : RISK_NONE, MOST_STEPS, true,
                          unit->baseline.machine, .copies = project->copies,
                          .record = &project->record},
        &start);
}

status_t project_begin(project_t *project, err_t *err) {
    table_t *seen = table_new(TABLE_UNLIMITED, NULL);
    size_t failures = 0;
    for (tuned_unit_t *unit = project->units; unit < project->units + project->count; unit++) {
        unit_identity_t identity = recipes_identity(&unit->invocation, unit->module_key);
        slice_t key = slice_of(identity.text);
        add_symbols(project, &unit->baseline.defined);
        add_symbols(project, &unit->baseline.needed);
        if (unit->failure.status != OPTFLEET_OK || table_get(seen, key)) {
            if (unit->failure.status != OPTFLEET_OK && ++failures <= MOST_COMPLAINTS) {
                diag("tune", "leaving out %s: %s", unit->name, unit->failure.message);
            }
            unit->baseline.bytes = unit->baseline.code_bytes = 0;
            continue;
        }
        table_put(seen, key, unit, 0);
        count_copies(project, buffer_slice(&unit->baseline.table));
    }
    table_destroy(&seen);
    if (failures > MOST_COMPLAINTS) {
        diag("tune", "leaving out %zu more units", failures - MOST_COMPLAINTS);
    }
    if (failures == project->count) {
        return err_set(
            err, OPTFLEET_BAD_PROGRAM,
            "no unit can be tuned; the commands must work as they are, and run the clang "
            "of optfleet's LLVM, whose version 'optfleet status --workers 1' shows");
    }
    for (tuned_unit_t *unit = project->units; unit < project->units + project->count; unit++) {
        if (unit->baseline.code_bytes > 0) {
            begin_unit(project, unit);
        }
    }
    return OPTFLEET_OK;
}

double project_verify(const project_t *project, const tuned_unit_t *unit, const char *text,
                      unit_recipe_t *recipe) {
    measurement_t measurement = {0};
    double cost = INFINITY;
    err_t err;
    status_t status = unit_verify(unit, text, &measurement, &err);
    if (status != OPTFLEET_OK && status != OPTFLEET_INTERRUPTED) {
        diag("tune", "leaving out a recipe for %s: %s", unit->name,
             status == OPTFLEET_NOT_FOUND ? "the unit has changed meanwhile" : err.message);
    }
    if (status == OPTFLEET_OK && measurement.bytes < unit->baseline.bytes &&
        project_can_link(project, unit, &measurement)) {
        cost = tuner_cost(project->copies, buffer_slice(&measurement.table), measurement.bytes);
    }
    unit_recipe_t made = {.bytes_before = unit->baseline.bytes,
                          .bytes_after = measurement.bytes,
                          .untested = risk_of_text(text) != RISK_NONE,
                          .name = unit->name,
                          .text = (char *)text};
    memcpy(made.source_key, unit->invocation.source_key, sizeof made.source_key);
    memcpy(made.module_key, unit->module_key, sizeof made.module_key);
    memcpy(made.level, unit->invocation.level, sizeof made.level);
    recipes_assign(recipe, &made);
    measurement_release(&measurement);
    return cost;
}

status_t project_save(const project_t *project, err_t *err) {
    recipes_t all = {0};
    for (size_t i = 0; i < project->others.count; i++) {
        recipes_add(&all, &project->others.at[i]);
    }
    for (const tuned_unit_t *unit = project->units; unit < project->units + project->count;
         unit++) {
        recipes_add(&all, &unit->found);
        if (!unit->found.text || unit->found.untested) {
            recipes_add(&all, &unit->earlier);
        }
    }
    status_t status = recipes_write(project->output, &all, err);
    recipes_release(&all);
    return status;
}

void project_totals(const project_t *project, uint64_t *before, uint64_t *after) {
    *before = *after = 0;
    for (const tuned_unit_t *unit = project->units; unit < project->units + project->count;
         unit++) {
        *before += unit->baseline.bytes;
        *after += unit_recipe(unit)->text ? unit_recipe(unit)->bytes_after : unit->baseline.bytes;
    }
}

void project_release(project_t *project) {
    for (size_t i = 0; i < project->count; i++) {
        unit_release(&project->units[i]);
    }
    free(project->units);
    recipes_release(&project->others);
    table_destroy(&project->copies);
    table_destroy(&project->symbols);
    buffer_release(&project->trace);
}
