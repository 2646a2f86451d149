// One command of a project under tuning, and the measuring of its candidates by clang itself.
#ifndef CLI_TUNE_UNIT_H
#define CLI_TUNE_UNIT_H

#include "cli/tune/recipes.h"
#include "client/tune/tuner.h"

#include <pthread.h>

// The module after each of the actions that candidates share.
typedef struct {
    pthread_mutex_t lock;
    argv_t actions;
    buffer_t *modules; // one more than actions, or none: the first is the front end's
    size_t capacity;
} prefix_t;

typedef struct {
    uint64_t bytes; // code and data that are loaded
    uint64_t code_bytes;
    unsigned machine; // ELF's number for it, or 0
    buffer_t table;   // FunctionSizes, or InlineAdvice
    argv_t defined;   // its global symbols
    argv_t needed;
} measurement_t;

void measurement_release(measurement_t *measurement);

typedef struct {
    invocation_t invocation;
    char *name;
    char module_key[APPLY_KEY_DIGITS + 1];
    measurement_t baseline; // clang -Oz's or the command's own object; the symbols are the latter's
    err_t failure;          // why it cannot be tuned
    bool is_tested;         // the test command compiles it
    prefix_t prefix;

    unit_recipe_t earlier; // from the file, and in use
    unit_recipe_t found;   // in this run, or untested from an earlier one
    double baseline_cost;  // see tuner_cost()
    double kept_cost;      // of the better of those, or of the baseline

    // The scheduler's.
    tuner_t *tuner;
    size_t batch, issued, running;
    bool over, any_built;
    double spent_ms, whole_ms, recent_gain, gain, verified_cost;
    int64_t verified_ms;
    size_t counted_bytes;
} tuned_unit_t;

// Finds the baseline and the module's key.
status_t unit_prepare(tuned_unit_t *unit, err_t *err);

// Several threads may measure candidates of one unit. The caller releases the measurement.
status_t unit_measure(tuned_unit_t *unit, const candidate_t *candidate, measurement_t *measurement,
                      err_t *err);

// The same for a recipe's text, by the very steps that `optfleet cc` takes.
status_t unit_verify(const tuned_unit_t *unit, const char *recipe, measurement_t *measurement,
                     err_t *err);

// The bytes of the modules that it keeps, and the freeing of those. Not during a measurement.
size_t unit_kept_bytes(const tuned_unit_t *unit);
void unit_forget(tuned_unit_t *unit);

// The recipe that it would end with, which may be no recipe.
const unit_recipe_t *unit_recipe(const tuned_unit_t *unit);

void unit_release(tuned_unit_t *unit);

#endif
