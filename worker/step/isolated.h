// A pipeline run as a function of bitcode alone: in a context, a target machine and a heap that
// nothing else has used.
#ifndef WORKER_STEP_ISOLATED_H
#define WORKER_STEP_ISOLATED_H

#include "worker/ir/engine.h"
#include "worker/step/state.h"

enum { USUAL_LAYOUT = 0 };

// `result` is valid, but not yet canonical. Any other `layout` is the seed of a shuffled heap, with
// which tests look for passes that depend on addresses.
status_t isolated_run(const engine_t *engine, slice_t bitcode, const char *pipeline,
                      uint64_t layout, bitcode_t **result, err_t *err);

#endif
