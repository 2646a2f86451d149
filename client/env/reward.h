// The reward spaces: each is a fall in cost, over a divisor that is fixed for a program.
#ifndef CLIENT_ENV_REWARD_H
#define CLIENT_ENV_REWARD_H

#include "client/env/program.h"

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

// At least 1. Reads the facts `cost` and, for DIVISOR_GAIN, `baseline`.
double reward_divisor(const reward_t *reward, const optfleet_program_t *program);

#endif
