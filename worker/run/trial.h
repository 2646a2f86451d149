// Runs executables by their recipe: times them in turn, and holds each run against what the
// unoptimised build did.
#ifndef WORKER_RUN_TRIAL_H
#define WORKER_RUN_TRIAL_H

#include "worker/run/build.h"

// All that is compared of a run.
typedef struct {
    bool known;
    int wait_status;
    digest_t output;
    digest_t files[]; // one for each of the recipe's outputs
} run_output_t;

typedef struct {
    const executable_t *own;
    const executable_t *rival;     // may be null
    const executable_t *reference; // null if `expected` is known
    bool own_is_reference;
    bool sanitized;
    bool rival_first;
    uint64_t warmups;
    uint64_t runs;
    run_output_t *expected; // becomes known once the unoptimised build has passed its checks
} run_config_t;

size_t run_output_bytes(const recipe_t *recipe);

// Fills the trial's samples, which have room for every run. If the program is at fault, this sets
// the outcome and fails with OPTFLEET_FAILED.
status_t trial_run(const site_t *site, const run_config_t *run_config, trial_t *trial, err_t *err);

#endif
