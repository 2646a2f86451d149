// Carries out an item's `run`. It keeps manifests, executables and expected outputs between items,
// each under a limit in bytes, and never a timing.
#ifndef WORKER_RUN_RUNNER_H
#define WORKER_RUN_RUNNER_H

#include "worker/run/cores.h"
#include "worker/run/trial.h"

typedef struct runner runner_t;

enum { SIDE_OWN, SIDE_RIVAL, SIDE_REFERENCE, SIDE_COUNT };

typedef struct {
    build_key_t build_key; // its state is absent if the side is not needed
    executable_t *executable;
    slice_t bitcode; // the caller gives this wherever side_needs_bitcode()
} side_t;

// One order, from runner_plan() to runner_finish().
typedef struct {
    const order_t *order;
    const recipe_t *recipe;
    run_output_t *expected;
    side_t sides[SIDE_COUNT];
    uint64_t memory_mb;    // these two are the caller's to set
    interrupt_t interrupt; // also a sign of life, given at least every 50 ms outside LLVM
} run_plan_t;

// Borrows `codegen` and `cores`. Nothing is started until the first order. Where programs cannot
// be confined, orders fail unless `allow_unconfined`.
runner_t *runner_new(codegen_t *codegen, cores_t *cores, size_t limit_bytes, bool allow_unconfined);
void runner_destroy(runner_t **runner);

// Takes in the order's files, if it has them. `*held` says whether the manifest is now known.
status_t runner_admit(runner_t *runner, const order_t *order, bool *held, err_t *err);

// For an order that was just admitted. `own` names the state and how to build it.
status_t runner_plan(runner_t *runner, const order_t *order, build_key_t own, run_plan_t *run_plan,
                     err_t *err);

// Call it inside a stage. A program's own failure is in the trial, which borrows from `arena`.
status_t runner_carry_out(runner_t *runner, run_plan_t *run_plan, arena_t *arena, trial_t *trial,
                          err_t *err);
void runner_finish(run_plan_t *run_plan);

static inline bool side_needs_bitcode(const side_t *side) {
    return digest_is_set(&side->build_key.state) && !side->executable;
}

#endif
