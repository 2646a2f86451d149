// The reward spaces: each is a fall in cost, over a divisor that is fixed for a program.
#ifndef CLIENT_EPISODE_REWARD_H
#define CLIENT_EPISODE_REWARD_H

#include "client/program/program.h"

typedef enum {
    DIVISOR_ONE,
    DIVISOR_INITIAL, // the starting cost
    DIVISOR_GAIN,    // what the baseline saves
} divisor_t;

typedef struct {
    const char *name;
    space_t cost;
    divisor_t divisor;
    space_t baseline;
} reward_t;

// Null past the last.
const reward_t *reward_at(size_t index);

// The error lists the spaces that there are.
status_t reward_find(const char *name, const reward_t **reward, err_t *err);

// The facts that reward_divisor() reads.
spaces_t reward_facts(const reward_t *reward);

// At least 1.
double reward_divisor(const reward_t *reward, const optfleet_program_t *program);

#endif
