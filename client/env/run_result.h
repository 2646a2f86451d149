// A run in its public form. Immutable once shared, and counted.
#ifndef CLIENT_ENV_RUN_RESULT_H
#define CLIENT_ENV_RUN_RESULT_H

#include "common/wire/message.h"

#include <optfleet/runtime.h>

typedef struct {
    size_t references;
    arena_t arena;
    optfleet_run_t run;
} run_result_t;

// Copies `trial`. Where that says the binary is the same, the samples are those of `earlier`, which
// may be null.
run_result_t *run_result_new(const trial_t *trial, const run_result_t *earlier,
                             optfleet_estimator_t estimator);

run_result_t *run_result_retain(run_result_t *record);
void run_result_release(run_result_t **record);

// Attaches the samples, their start times and their host to the episode or its last step.
void run_result_log(const run_result_t *record, optfleet_env_t *env, optfleet_scope_t scope);

#endif
