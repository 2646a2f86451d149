// A run in its public form. Immutable once shared, and counted.
#ifndef CLIENT_RUN_RECORD_H
#define CLIENT_RUN_RECORD_H

#include "common/wire/message.h"

#include <optfleet/runtime.h>

typedef struct {
    size_t references;
    arena_t arena;
    optfleet_run_t run;
} record_t;

// Copies `trial`. Where that says the binary is the same, the samples are those of `earlier`, which
// may be null.
record_t *record_new(const trial_t *trial, const record_t *earlier, optfleet_estimator_t estimator);

record_t *record_retain(record_t *record);
void record_release(record_t **record);

// Attaches the samples, their start times and their host to the episode or its last step.
void record_log(const record_t *record, optfleet_env_t *env, optfleet_scope_t scope);

#endif
