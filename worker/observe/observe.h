// Computes a state's value in any space that workers know. It changes nothing in the state.
#ifndef WORKER_OBSERVE_OBSERVE_H
#define WORKER_OBSERVE_OBSERVE_H

#include "common/wire/message.h"
#include "worker/llvm/live.h"
#include "worker/observe/codegen.h"

// What lasts between items: target machines, and sizes that were measured.
typedef struct observer observer_t;

// The state to observe. Only what observe_needs() names must be set.
typedef struct {
    digest_t id;
    slice_t bitcode;
    live_t *live;
    bool reuse; // a size that was measured before may be given again
} subject_t;

typedef enum { NEEDS_ID, NEEDS_BITCODE, NEEDS_LIVE } needs_t;

observer_t *observer_new(const engine_t *engine);
void observer_destroy(observer_t **observer);
codegen_t *observer_codegen(observer_t *observer);

needs_t observe_needs(space_t space);

// The value borrows from `arena`. LLVM may crash in here, so call it inside a stage.
status_t observe(observer_t *observer, const subject_t *subject, query_t query, arena_t *arena,
                 value_t *value, err_t *err);

#endif
