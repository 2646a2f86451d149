// The search of one program, as a state machine that never waits. wait.c drives any number of them.
#ifndef CLIENT_SEARCH_SEARCH_H
#define CLIENT_SEARCH_SEARCH_H

#include "client/env/env.h"
#include "client/search/refine.h"
#include "client/search/strategy.h"

typedef enum { STAGE_LOAD, STAGE_BASELINE, STAGE_EXPLORE, STAGE_OVER } search_stage_t;

struct optfleet_search {
    optfleet_search_options_t options;
    arena_t texts;
    const strategy_t *strategy;
    reward_t reward; // that the log gets; its cost is the objective
    optfleet_program_t *program;
    bool has_coroutines;
    search_stage_t stage;
    err_t failure;

    // Candidates in flight. Their results are taken in the order they were sent, so that timing
    // does not steer the search.
    optfleet_env_t **ring;
    size_t ring_size;
    planner_t planner;
    refine_t refine;     // while it lasts, the ring is empty
    double refine_began; // as a share of the budget

    optfleet_progress_t progress;
    int64_t start_ms;
    int64_t reported_ms;
};

// Whether search_advance() has anything to do.
bool search_is_due(const optfleet_search_t *search, int64_t now_ms);

// Calls the progress callback, if it is time to.
void search_report(optfleet_search_t *search, int64_t now_ms);

// Takes in a result and sends candidates. Fails only if a send had to wait for the
// log, and that wait failed. A fault of the search itself ends it, and is kept in `failure`.
status_t search_advance(optfleet_search_t *search, int64_t now_ms, err_t *err);

#endif
