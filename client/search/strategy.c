#include "client/search/strategy.h"

enum { RANDOM_STEPS = 45, RESTART_AFTER = 300, BLEND_ONE_IN = 25 };

static void add_move(proposal_t *proposal, size_t move) {
    proposal->actions[proposal->count++] = (optfleet_action_t){(int64_t)move};
}

static void add_words(proposal_t *proposal, const char *words) {
    static const char BLANKS[] = " \t\r\n";
    words += strspn(words, BLANKS);
    while (*words && proposal->count < CLIMB_ROOM) {
        slice_t word = arena_copy(&proposal->words, (slice_t){words, strcspn(words, BLANKS)});
        proposal->actions[proposal->count++] = (optfleet_action_t){.text = word.data};
        words += word.size + strspn(words + word.size, BLANKS);
    }
}

static void keep(proposal_t *proposal, const sequence_t *sequence, size_t count) {
    proposal->prefix = count > 0 ? sequence->steps[count - 1] : NULL;
}

static void add_rest(proposal_t *proposal, const sequence_t *sequence, size_t from) {
    for (size_t i = from; i < sequence->count; i++) {
        proposal->actions[proposal->count++] =
            (optfleet_action_t){.text = sequence->steps[i]->action->name.data};
    }
}

static void add_uniform(climb_t *climb, proposal_t *proposal, size_t count) {
    while (count > 0) {
        size_t move = random_below(&climb->random, CATALOG_SIZE);
        if (climb->weights[move] > 0) {
            add_move(proposal, move);
            count--;
        }
    }
}

static void add_likely(climb_t *climb, proposal_t *proposal, size_t count) {
    for (; count > 0; count--) {
        const digest_t *state =
            proposal->prefix ? &proposal->prefix->step.state : &climb->start.state;
        add_move(proposal, climb_draw(climb, proposal->count == 0 ? state : NULL));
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
    keep(proposal, &climb->current, climb->current.count);
    add_move(proposal, planner->cursor++);
    return true;
}

static bool propose_hill(planner_t *planner, proposal_t *proposal) {
    climb_t *climb = &planner->climb;
    size_t kept = random_below(&climb->random, climb->current.count + 1);
    keep(proposal, &climb->current, kept);
    add_uniform(climb, proposal, 1 + random_below(&climb->random, 3));
    add_rest(proposal, &climb->current, kept + random_below(&climb->random, 2));
    return true;
}

// The winner without one of its steps, from the last but one back to the first.
static bool propose_shorter(planner_t *planner, proposal_t *proposal) {
    const climb_t *climb = &planner->climb;
    if (planner->improvements_seen != climb->improvements) {
        planner->improvements_seen = climb->improvements;
        planner->cursor = 0;
    }
    if (planner->cursor + 1 >= climb->best.count) {
        return false;
    }
    size_t dropped = climb->best.count - 2 - planner->cursor++;
    keep(proposal, &climb->best, dropped);
    add_rest(proposal, &climb->best, dropped + 1);
    return true;
}

// A climb that has long found nothing starts again, from an opening with a few actions before it.
static bool is_stuck(planner_t *planner) {
    uint64_t cost = planner->climb.current.cost;
    if (!planner->summit || cost < planner->summit) {
        planner->summit = cost;
        planner->stale = 0;
    }
    return ++planner->stale > RESTART_AFTER;
}

static bool propose_restart(planner_t *planner, proposal_t *proposal) {
    climb_t *climb = &planner->climb;
    if (planner->in_flight > 0) {
        return false;
    }
    climb_forget_current(climb);
    planner->summit = 0;
    planner->past_openings = false;
    add_likely(climb, proposal, random_below(&climb->random, 4));
    add_words(proposal, move_opening(random_below(&climb->random, MOVE_OPENINGS)));
    return true;
}

static bool propose_guided(planner_t *planner, proposal_t *proposal) {
    climb_t *climb = &planner->climb;
    const sequence_t *current = &climb->current;
    random_t *random = &climb->random;
    if (planner->ending && propose_shorter(planner, proposal)) {
        return true;
    }
    if (is_stuck(planner)) {
        return propose_restart(planner, proposal);
    }
    if (random_below(random, BLEND_ONE_IN) == 0 && climb->best.count > 0) {
        keep(proposal, current, random_below(random, current->count + 1));
        add_rest(proposal, &climb->best, random_below(random, climb->best.count));
        return true;
    }
    // What follows a change must be run again, so late changes are cheaper and come more often.
    double share = random_unit(random);
    size_t rerun = (size_t)(share * share * (double)(current->count + 1));
    size_t kept = current->count - rerun;
    size_t dropped = rerun > 0 ? random_below(random, 3) : 0;
    keep(proposal, current, kept);
    add_likely(climb, proposal, random_below(random, 3) + (dropped == 0));
    add_rest(proposal, current, kept + dropped);
    if (rerun == 0 || proposal->count == 0 || random_below(random, 3) == 0) {
        add_likely(climb, proposal, random_below(random, 3));
        add_words(proposal, MOVE_TIDYING[random_below(random, MOVE_TIDIERS)]);
    }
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

static const char *next_opening(const strategy_t *strategy, const planner_t *planner) {
    bool stock = strategy->propose == propose_guided;
    size_t index = planner->opened;
    if (stock && index == 0) {
        return move_opening(0);
    }
    if (index - stock < planner->openings.count) {
        return planner->openings.at[index - stock];
    }
    return stock ? move_opening(index - planner->openings.count) : NULL;
}

bool strategy_propose(const strategy_t *strategy, planner_t *planner, proposal_t *proposal) {
    const char *opening = next_opening(strategy, planner);
    if (opening) {
        planner->opened++;
        add_words(proposal, opening);
        return true;
    }
    // A change to a sequence is wasted while a far better opening may still come in.
    planner->past_openings = planner->past_openings || planner->in_flight == 0;
    return planner->past_openings && strategy->propose(planner, proposal);
}
