// A run in its public form. Immutable once shared, and counted.
#ifndef CLIENT_ENV_RUN_RESULT_H
#define CLIENT_ENV_RUN_RESULT_H

#include "common/env/space.h"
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

// Its value in a space that takes a run. It borrows from the result.
optfleet_value_t run_result_value(const run_result_t *record, space_t space);

// What the log gets of it: the samples, their start times and their host. The notes borrow from it.
enum { RUN_RESULT_NOTES = 5 };
size_t run_result_notes(const run_result_t *record, note_t notes[RUN_RESULT_NOTES]);

#endif
