// The cost that an environment's reward is a fall in.
//
// An instruction count comes with every step. A size takes code generation, so a request asks for
// it once, as its last observation, and the history remembers it for the next.
#ifndef CLIENT_ENV_PRICE_H
#define CLIENT_ENV_PRICE_H

#include "client/env/env.h"

// Adds what the reward needs to a request that is otherwise complete.
void price_ask(optfleet_env_t *env);

// Actions that leave a module which cannot be lowered are a failed step, and so keep the state. If
// `result` is of such actions, this asks again without them and returns true.
bool price_falls_back(optfleet_env_t *env, const result_t *result);

// Once the answer fits its item: fails if a cost is missing.
status_t price_check(const optfleet_env_t *env, err_t *err);

// Makes the answer after a fall back that of a failed step.
void price_settle(optfleet_env_t *env);

// The cost of the present state, or COST_UNKNOWN.
int64_t price_now(const optfleet_env_t *env);

// The cost after the answer's action `index`, given the last one known. For a size in the middle
// of a sequence, COST_UNKNOWN.
int64_t price_after(const optfleet_env_t *env, size_t index, int64_t known);

#endif
