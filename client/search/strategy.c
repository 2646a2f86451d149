#include "client/search/strategy.h"

#include <math.h>

enum { RANDOM_STEPS = 45 };

// Of the unoptimised program. A large one gets too few candidates to win back a larger loss.
static const double TOLERATED_INSTRUCTIONS = 3;

static void add_uniform(climb_t *climb, proposal_t *proposal, size_t count) {
    while (count > 0) {
        size_t move = random_below(&climb->random, CATALOG_SIZE);
        if (climb->weights[move] > 0) {
            proposal_add_move(proposal, move);
            count--;
        }
    }
}

static bool propose_random(planner_t *planner, proposal_t *proposal) {
    add_uniform(&planner->climb, proposal, RANDOM_STEPS);
    return true;
}

// Tries every action, takes the best, and stops when none helps.
static bool propose_greedy(planner_t *planner, proposal_t *proposal) {
    climb_t *climb = &planner->climb;
    while (planner->cursor < CATALOG_SIZE && climb->weights[planner->cursor] == 0) {
        planner->cursor++;
    }
    if (planner->cursor == CATALOG_SIZE) {
        if (planner->in_flight > 0 || climb->best.cost == climb->current.cost) {
            return false;
        }
        climb_return_to_best(climb);
        planner->cursor = 0;
    }
    proposal_keep(proposal, &climb->current, climb->current.count);
    proposal_add_move(proposal, planner->cursor++);
    return true;
}

static bool propose_hill(planner_t *planner, proposal_t *proposal) {
    climb_t *climb = &planner->climb;
    size_t kept = random_below(&climb->random, climb->current.count + 1);
    proposal_keep(proposal, &climb->current, kept);
    add_uniform(climb, proposal, 1 + random_below(&climb->random, 3));
    proposal_add_rest(proposal, &climb->current, kept + random_below(&climb->random, 2));
    return true;
}

static bool propose_guided(planner_t *planner, proposal_t *proposal) {
    guide_t *guide = &planner->guide;
    climb_t *climb = &planner->climb;
    if (planner->ending && guide_shorten(guide, climb, proposal)) {
        return true;
    }
    if (!guide_is_stuck(guide, climb)) {
        guide_propose(guide, climb, planner->learnt + planner->in_flight, proposal);
        return true;
    }
    if (planner->in_flight > 0) {
        return false;
    }
    planner->past_openings = false;
    guide_restart(guide, climb, proposal);
    return true;
}

static const strategy_t STRATEGIES[] = {
    {"guided", 0.001, propose_guided},
    {"random", 0, propose_random},
    {"greedy", -1, propose_greedy},
    {"hill", 0, propose_hill},
};

status_t strategy_find(const char *name, const strategy_t **strategy, err_t *err) {
    for (size_t i = 0; i < COUNT_OF(STRATEGIES); i++) {
        if (!name || strcmp(name, STRATEGIES[i].name) == 0) {
            *strategy = &STRATEGIES[i];
            return OPTFLEET_OK;
        }
    }
    return err_set(err, OPTFLEET_BAD_ARGUMENT,
                   "unknown strategy '%.80s'; use guided, random, greedy or hill", name);
}

bool strategy_starts_from_baseline(const strategy_t *strategy) {
    return strategy->propose == propose_guided;
}

static bool propose_opening(const strategy_t *strategy, planner_t *planner, proposal_t *proposal) {
    bool stock = strategy_starts_from_baseline(strategy);
    size_t index = planner->opened;
    if (index >= planner->openings.count + (stock ? MOVE_OPENINGS : 0)) {
        return false;
    }
    planner->opened++;
    if (index >= stock && index - stock < planner->openings.count) {
        proposal_add_words(proposal, planner->openings.at[index - stock], planner->opening_limits);
    } else {
        proposal_add_words(proposal, move_opening(index ? index - planner->openings.count : 0),
                           planner->climb.limits);
    }
    return true;
}

bool strategy_propose(const strategy_t *strategy, planner_t *planner, proposal_t *proposal) {
    if (propose_opening(strategy, planner, proposal)) {
        return true;
    }
    // A change to a sequence is wasted while a far better opening may still come in.
    planner->past_openings = planner->past_openings || planner->in_flight == 0;
    return planner->past_openings && strategy->propose(planner, proposal);
}

void strategy_learn(const strategy_t *strategy, planner_t *planner, history_t *history,
                    size_t added) {
    climb_t *climb = &planner->climb;
    uint64_t current_cost = climb->current.cost;
    double temperature = fmin(strategy->temperature,
                              TOLERATED_INSTRUCTIONS / (double)(climb->start.instructions + 1));
    uint64_t cost = climb_learn(climb, history, added, temperature);
    uint64_t stock = planner->learnt - planner->openings.count;
    if (planner->learnt > planner->openings.count && stock < MOVE_OPENINGS) {
        guide_note_opening(&planner->guide, stock, cost);
    }
    guide_learn(&planner->guide, planner->learnt++, cost, current_cost);
}
