// Steps from one state to the next.
//
// A step is defined by the plain path: parse the state's bitcode in an empty heap, run the
// pipeline, verify everything, and write and re-read bitcode until it stops changing. step_take()
// gives the same result and skips what it can. tests/c/worker/exactness_test.c holds the two
// against each other. The first line that fits decides:
//
//     the module lacks what the pass acts on       nothing is run
//     a pass is not a standard action's            the plain path
//     the scan could miss a change                 the plain path
//     the pass depends on addresses                parse anew, and go on as below
//     it names globals, and names have clashed     parse anew, and go on as below
//     earlier passes left what cannot be tidied    parse anew, and go on as below
//     otherwise                                    run the pass on the open module, and then:
//         its scan is as before                    the state is the same
//         another pass has named a global          parse anew, and run it again
//         otherwise                                verify and identify what changed
//
// To open a state that has no image and no bitcode takes its steps again. Any call may therefore
// fail with OPTFLEET_NOT_FOUND, if those lead to another id. No failure changes a state.
#ifndef WORKER_STEP_STEP_H
#define WORKER_STEP_STEP_H

#include "worker/ir/engine.h"
#include "worker/step/state.h"

// The state of a valid module in any context, which is left as it is.
status_t step_adopt(engine_t *engine, LLVMModuleRef module, state_t **state, err_t *err);

// From another process's canonical bitcode. OPTFLEET_NOT_FOUND means that it is not that state's.
status_t step_import(slice_t bitcode, const digest_t *id, state_t **state, err_t *err);

// These replace `*state` by the next. `layout` is isolated_run()'s.
status_t step_take(engine_t *engine, state_t **state, const char *pipeline, err_t *err);
status_t step_plainly(engine_t *engine, state_t **state, const char *pipeline, uint64_t layout,
                      err_t *err);

// Steps whose states nobody will see, but for the last.
typedef struct {
    const char *const *pipelines;
    size_t count;
    void (*begin)(void *context, size_t index, uint64_t instructions); // before each; may be null
    void *context;

    size_t taken;
} sequence_t;

// Takes as many of the steps as it can with one verification and one id at the end. If that is
// none, or the end is invalid, it returns false, and the caller takes the first `taken` + 1 one by
// one.
bool step_sequence(engine_t *engine, state_t **state, sequence_t *sequence);

// Makes the next call on the state quick.
status_t step_open(engine_t *engine, state_t *state, err_t *err);

// Gives the state its bitcode.
status_t step_save(engine_t *engine, state_t *state, err_t *err);

// Calls `visit` in SCOPE_WORKSPACE, with the state's module, which it must not change. What `visit`
// allocates lasts only until the next call here.
status_t step_visit(engine_t *engine, state_t *state,
                    status_t (*visit)(LLVMModuleRef module, void *context), void *context,
                    err_t *err);

// Gives the state its features.
status_t step_count_features(engine_t *engine, state_t *state, err_t *err);

#endif
