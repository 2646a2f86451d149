// How a search picks its next candidate.
#ifndef CLIENT_SEARCH_STRATEGY_H
#define CLIENT_SEARCH_STRATEGY_H

#include "client/search/guided.h"

// All zeroes, but for `climb` and the user's openings with their limits, is the start of a search.
typedef struct {
    climb_t climb;
    ARRAY_OF(const char *) openings;
    limits_t opening_limits;
    size_t in_flight; // kept by the caller, as is `ending`
    bool ending;      // little budget is left, so it is time to shorten the winner
    size_t opened;
    bool past_openings;
    size_t cursor;
    uint64_t learnt; // candidates
    guide_t guide;
} planner_t;

typedef struct {
    const char *name;
    double temperature; // for climb_learn(), at most
    // Fills an empty proposal. Returns false to wait for results, or with none in flight, to stop.
    bool (*propose)(planner_t *planner, proposal_t *proposal);
} strategy_t;

// A null name gives the default. The error lists the strategies.
status_t strategy_find(const char *name, const strategy_t **strategy, err_t *err);

bool strategy_starts_from_baseline(const strategy_t *strategy);

// The user's openings come first, whatever the strategy, but for the default's baseline.
bool strategy_propose(const strategy_t *strategy, planner_t *planner, proposal_t *proposal);

// Takes in the oldest candidate in flight, as climb_learn() does. One that failed has added
// nothing.
void strategy_learn(const strategy_t *strategy, planner_t *planner, history_t *history,
                    size_t added);

#endif
