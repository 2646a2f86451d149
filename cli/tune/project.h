// A project under tuning: its units, and the file of their recipes.
#ifndef CLI_TUNE_PROJECT_H
#define CLI_TUNE_PROJECT_H

#include "cli/tune/unit.h"

typedef struct {
    // From the command line.
    const char *output;
    const char *test; // a shell command, or null
    uint64_t budget_ms;
    uint64_t most_candidates; // 0: no limit
    uint64_t jobs;
    uint64_t seed;
    bool quiet;

    tuned_unit_t *units;
    size_t count;
    size_t capacity;
    recipes_t others; // in the file, and for none of the units
    table_t *copies;  // see tuner_options_t
    table_t *symbols; // that clang's own objects define or need
    step_record_t record;
    uint64_t candidates;
    int64_t test_ms; // that the tests took without recipes
    buffer_t trace;  // of that run; see RECIPES_TRACE_VARIABLE
    int stops_handled;
} project_t;

// Reads the commands and the earlier recipes, and runs nothing.
status_t project_read(project_t *project, const char *database, err_t *err);

// Once the units are prepared: says which cannot be tuned, and gives each other its recipes from
// the file and a tuner. Fails if there is none.
status_t project_begin(project_t *project, err_t *err);

// Whether the program is sure to link with that object. Any thread may call it.
bool project_can_link(const project_t *project, const tuned_unit_t *unit,
                      const measurement_t *measurement);

// Measures `text` as `optfleet cc` would build it. Returns its cost, or infinity if that fails or
// the object is no smaller than the baseline. `recipe` gets a copy. Any thread may call it.
double project_verify(const project_t *project, const tuned_unit_t *unit, const char *text,
                      unit_recipe_t *recipe);

// Writes `output`.
status_t project_save(const project_t *project, err_t *err);

// The bytes of all units, as clang builds them and with their recipes.
void project_totals(const project_t *project, uint64_t *before, uint64_t *after);

// True after a Ctrl-C past `stops_handled`. It suits an interrupt_t.
bool project_is_stopped(void *project);

void project_release(project_t *project);

// schedule.c: prepares the units, and tunes them until the budget is spent or Ctrl-C is pressed.
status_t schedule_run(project_t *project, err_t *err);

// tests.c: the first runs the tests without recipes. Once the units are prepared, the second marks
// those that this compiled. The third runs them with the recipes, and drops each that fails them.
status_t tests_run_plain(project_t *project, err_t *err);
void tests_mark_units(project_t *project);
status_t tests_check_recipes(project_t *project, err_t *err);

#endif
