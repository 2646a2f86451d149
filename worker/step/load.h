// From a user's files to a starting state: parse, link, strip debug info, repair, canonicalise.
// Loading a saved state gives that same state.
#ifndef WORKER_STEP_LOAD_H
#define WORKER_STEP_LOAD_H

#include "common/wire/message.h"
#include "worker/step/step.h"

// Each source is IR in any form that ir_file_open() takes. `notice` is set to a static text if
// something was repaired. Every failure is OPTFLEET_BAD_PROGRAM.
status_t load_program(engine_t *engine, const blob_t *sources, size_t count, state_t **state,
                      const char **notice, err_t *err);

#endif
