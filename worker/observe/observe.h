// Computes a state's value in any space that workers know. It changes nothing in the state.
#ifndef WORKER_OBSERVE_OBSERVE_H
#define WORKER_OBSERVE_OBSERVE_H

#include "common/wire/message.h"
#include "worker/observe/codegen.h"
#include "worker/step/step.h"

// What lasts between items: target machines, and sizes that were measured.
typedef struct observer observer_t;

observer_t *observer_new(engine_t *engine);
void observer_destroy(observer_t **observer);
codegen_t *observer_codegen(observer_t *observer);

// The value borrows from `arena`. With `reuse`, a size that was measured before may be given again.
// LLVM may crash in here, so call it inside a stage.
status_t observe(observer_t *observer, state_t *state, query_t query, bool reuse, arena_t *arena,
                 value_t *value, err_t *err);

#endif
