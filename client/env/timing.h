// What running a program adds to an environment's request: the order that goes with the item, and
// the record, observations, rewards and log values that come of it. send.c and receive.c call in.
#ifndef CLIENT_ENV_TIMING_H
#define CLIENT_ENV_TIMING_H

#include "client/env/history.h"
#include "client/env/run_result.h"
#include "common/env/space.h"

// An environment's. All zeroes is the default.
typedef struct {
    optfleet_runtime_options_t options; // its `penalties` are not kept
    bool has_penalties;
    double penalties[OPTFLEET_EVAL_FAILED + 1];
    run_result_t *present; // the last samples of the present state, if there are any
} stopwatch_t;

// A request's. All zeroes is one that runs nothing.
typedef struct {
    bool asked;       // the item had an order, even if it has been sent again without
    bool judged;      // the schedule gives the rewards
    bool measured;    // by the caller's wish, so a failure is only reported
    bool keeps_steps; // also if the run fails
    history_t *rival;
    run_result_t *record;
    int64_t sent_ns;
    double sent_at; // seconds since 1970
    double reward;
} timing_t;

void stopwatch_inherit(stopwatch_t *twin, const stopwatch_t *parent);

// Applies the parameters in the name of a space that takes a run.
status_t timing_read_name(const char *name, order_t *order, err_t *err);

status_t timing_find_sanitizer(const char *name, sanitizer_t *sanitizer, err_t *err);

// For a request or reset that is otherwise complete: adds the order, if one is called for.
status_t timing_ask(optfleet_env_t *env, const optfleet_request_t *request, err_t *err);
status_t timing_ask_reset(optfleet_env_t *env, err_t *err);

// The reward's name in the log: under any schedule, and if the caller computes it. Otherwise null.
const char *timing_reward_name(const optfleet_env_t *env);
const char *timing_own_reward(const optfleet_env_t *env);

// Adds the way to the rival, for an item that is being sent again.
status_t timing_extend(const optfleet_env_t *env, item_t *item, arena_t *arena, err_t *err);

// Takes in the answer. A failed run keeps the state, which must then be observed: in that case this
// asks again, and returns true.
bool timing_falls_back(optfleet_env_t *env, const result_t *result);

// Once the answer has arrived: fails if the run did, and there is no step to fail in its place.
status_t timing_check(const optfleet_env_t *env, err_t *err);

// Makes the answer after a failed run that of a failed step.
void timing_settle(optfleet_env_t *env);

optfleet_value_t timing_value(const optfleet_env_t *env, space_t space);

// The reward of a row, under a schedule. Call it once for each, in order.
double timing_reward(optfleet_env_t *env, const row_t *row, bool last);

// After the steps or the reset have been applied.
void timing_conclude(optfleet_env_t *env);

void timing_release(timing_t *timing);

#endif
