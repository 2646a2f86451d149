// The search strategy: a hill climb over sequences, which learns the actions that are worth trying.
// It sends nothing and reads no clock, so the same seed and results give the same proposals.
#ifndef CLIENT_SEARCH_CLIMB_H
#define CLIENT_SEARCH_CLIMB_H

#include "client/episode/trail.h"
#include "common/base/random.h"
#include "common/env/catalog.h"

#include <optfleet.h>

enum { CLIMB_LONGEST = 160, CLIMB_MOST_ADDED = 16 };

// The steps of a trail that matter: without those that had no effect or were later undone.
typedef struct {
    trail_t *trail;
    trail_t *steps[CLIMB_LONGEST + CLIMB_MOST_ADDED];
    size_t count;
    uint64_t cost;
} sequence_t;

// Take `actions` from the end of `prefix`.
typedef struct {
    trail_t *prefix;
    optfleet_action_t actions[CLIMB_LONGEST + CLIMB_MOST_ADDED];
    size_t count;
} proposal_t;

typedef struct {
    random_t random;
    step_t start;
    uint64_t proposals;
    sequence_t current;
    sequence_t best;
    double tries[CATALOG_SIZE];
    double effects[CATALOG_SIZE];
    bool allowed[CATALOG_SIZE];
} climb_t;

void climb_init(climb_t *climb, step_t start, uint64_t cost, uint64_t seed, bool unsafe);
void climb_release(climb_t *climb);

// The first proposal is default<Oz>. A proposal borrows from the climb until it next learns.
void climb_propose(climb_t *climb, proposal_t *proposal);

// `trail` is where a proposal ended, and its last `added` steps are new. Only those whose cost is
// known can win.
void climb_learn(climb_t *climb, trail_t *trail, size_t added);

#endif
