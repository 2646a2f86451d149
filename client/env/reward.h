// Rewards, as functions of costs and of runs. Nothing here knows an environment or does any I/O.
//
// A reward space is a fall in cost, over a divisor that is fixed for a program.
#ifndef CLIENT_ENV_REWARD_H
#define CLIENT_ENV_REWARD_H

#include "client/env/run_order.h"

typedef enum {
    DIVISOR_ONE,
    DIVISOR_INITIAL, // the starting cost
    DIVISOR_GAIN,    // what the baseline saves
} divisor_t;

typedef struct {
    char name[QUERY_NAME_SIZE]; // with any parameters that are not the default ones
    char cost_name[QUERY_NAME_SIZE];
    query_t cost;
    divisor_t divisor;
    query_t baseline; // default<Oz>, unless the divisor has another
} reward_t;

// Null past the last.
const char *reward_name_at(size_t index);

// A name takes the parameters of its cost's space. The error lists the rewards that there are.
status_t reward_parse(const char *name, reward_t *reward, err_t *err);

// The reward for lowering the observation `objective`: the one relative to default<Oz>, if any.
status_t reward_for_objective(const char *objective, reward_t *reward, err_t *err);

// The reward for going from cost `before` to `after`. `initial` and `baseline` are the program's
// costs in those spaces, and are read only if the divisor needs them.
double reward_of_costs(const reward_t *reward, int64_t initial, int64_t baseline, int64_t before,
                       int64_t after);

// The reward of a step in an environment that rewards run time. NaN for a step that is not the
// `last` of its request, if only that one is run.
double reward_of_run(const run_settings_t *settings, double failure_reward,
                     const optfleet_run_t *run, const row_t *step, bool last);

#endif
