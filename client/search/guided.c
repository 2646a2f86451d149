#include "client/search/guided.h"

#include "common/base/memory.h"

enum {
    BLEND_ONE_IN = 40,
    // Proposals without a gain before a restart. A gain of less than a slight share is not counted.
    LEAST_PATIENCE = 50,
    PATIENCE_PER_RESTART = 15,
    MOST_PATIENCE = 200,
    SLIGHT_ONE_IN = 1000,
};

void guide_release(guide_t *guide) {
    free(guide->flying);
}

static void apply(const edit_t *edit, const climb_t *climb, proposal_t *proposal) {
    const sequence_t *current = &climb->current;
    size_t next = edit->at < current->count ? edit->at : current->count;
    proposal_keep(proposal, current, next);
    for (size_t i = 0; i < edit->move_count; i++) {
        proposal_add_move(proposal, edit->moves[i]);
    }
    next += edit->dropped;
    if (edit->omitted && next < current->count &&
        edit->omitted < action_passes(current->steps[next]->action)) {
        proposal_add_without(proposal, current->steps[next++]->action, edit->omitted);
    }
    proposal_add_rest(proposal, current, next);
    if (edit->ending || proposal->count == 0) {
        proposal_add_words(proposal, edit->ending ? edit->ending : MOVE_TIDYING[0], climb->limits);
    }
}

static void draw_moves(climb_t *climb, edit_t *edit) {
    const step_t *before = edit->at ? &climb->current.steps[edit->at - 1]->step : &climb->start;
    edit->move_count = 1 + random_below(&climb->random, EDIT_MOVES);
    for (size_t i = 0; i < edit->move_count; i++) {
        edit->moves[i] = climb_draw(climb, i == 0 ? &before->state : NULL);
    }
}

static edit_t draw_edit(climb_t *climb) {
    const sequence_t *current = &climb->current;
    random_t *random = &climb->random;
    // What follows a change must be run again, so late changes are cheaper and come more often.
    double share = random_unit(random);
    size_t rerun = (size_t)(share * share * (double)(current->count + 1));
    edit_t edit = {.at = current->count - rerun};
    size_t passes = rerun ? action_passes(current->steps[edit.at]->action) : 0;
    uint64_t kind = rerun ? random_below(random, 6) : 0;
    if (kind < 4) {
        draw_moves(climb, &edit);
    }
    if (kind > 3 && passes > 1 && random_below(random, 4) > 0) {
        edit.omitted = 1 + random_below(random, passes - 1);
    } else {
        edit.dropped = kind >= 3;
    }
    if (rerun == 0 || random_below(random, rerun > 2 ? 6 : 2) == 0) {
        edit.ending = MOVE_TIDYING[random_below(random, MOVE_TIDIERS)];
    }
    edit.at = rerun ? edit.at : SIZE_MAX;
    return edit;
}

void guide_propose(guide_t *guide, climb_t *climb, uint64_t number, proposal_t *proposal) {
    random_t *random = &climb->random;
    edit_t edit;
    if (guide->retry_count > 0) {
        edit = guide->retries[--guide->retry_count];
    } else if (guide->trials < MOVE_TRIALS) {
        edit = (edit_t){.at = SIZE_MAX, .ending = MOVE_TRYING[guide->trials++]};
    } else if (random_below(random, BLEND_ONE_IN) == 0 && climb->best.count > 0) {
        proposal_keep(proposal, &climb->current, random_below(random, climb->current.count + 1));
        proposal_add_rest(proposal, &climb->best, random_below(random, climb->best.count));
        return;
    } else {
        edit = draw_edit(climb);
    }
    apply(&edit, climb, proposal);
    edit.base_cost = climb->current.cost;
    guide->flying = guide->flying ? guide->flying : memory_new(MOST_IN_FLIGHT, sizeof edit);
    guide->flying[number % MOST_IN_FLIGHT] = edit;
}

// Candidates in flight are changes to the same sequence, so of two that help only one can be kept.
// The other is then made again, on top of it.
void guide_learn(guide_t *guide, uint64_t number, uint64_t cost, uint64_t current_cost) {
    if (!guide->flying) {
        return;
    }
    edit_t edit = guide->flying[number % MOST_IN_FLIGHT];
    guide->flying[number % MOST_IN_FLIGHT] = (edit_t){0};
    if (cost >= edit.base_cost) {
        return;
    }
    edit_t lost = cost < current_cost ? guide->last_gain : edit;
    if (current_cost < edit.base_cost && lost.base_cost && guide->retry_count < MOST_RETRIES) {
        guide->retries[guide->retry_count++] = lost;
    }
    if (cost < current_cost) {
        guide->last_gain = edit;
    }
}

// Whole steps go first, and from the end, where a try is cheapest.
static bool propose_cut(const sequence_t *best, size_t cut, proposal_t *proposal) {
    if (cut + 1 < best->count) {
        proposal_keep(proposal, best, best->count - 2 - cut);
        proposal_add_rest(proposal, best, best->count - 1 - cut);
        return true;
    }
    cut -= best->count - (best->count > 0);
    for (size_t at = best->count; at-- > 0;) {
        size_t choices = action_passes(best->steps[at]->action) - 1;
        if (cut < choices) {
            proposal_keep(proposal, best, at);
            proposal_add_without(proposal, best->steps[at]->action, choices - cut);
            proposal_add_rest(proposal, best, at + 1);
            return true;
        }
        cut -= choices;
    }
    return false;
}

bool guide_shorten(guide_t *guide, const climb_t *climb, proposal_t *proposal) {
    if (propose_cut(&climb->best, guide->cuts, proposal)) {
        guide->cuts++;
        return true;
    }
    if (guide->improvements_seen == climb->improvements) {
        return false;
    }
    guide->improvements_seen = climb->improvements;
    guide->cuts = 1;
    return propose_cut(&climb->best, 0, proposal);
}

bool guide_is_stuck(guide_t *guide, const climb_t *climb) {
    if (!guide->lowest_cost ||
        climb->current.cost + guide->lowest_cost / SLIGHT_ONE_IN < guide->lowest_cost) {
        guide->lowest_cost = climb->current.cost;
        guide->stale = 0;
    }
    uint64_t patience = LEAST_PATIENCE + guide->restarts * PATIENCE_PER_RESTART;
    return ++guide->stale > (patience < MOST_PATIENCE ? patience : MOST_PATIENCE);
}

void guide_note_opening(guide_t *guide, size_t index, uint64_t cost) {
    guide->openings[index] = cost;
}

// Strikes the cheapest off the list. Returns 0, the baseline's index, if none is left.
static size_t take_opening(guide_t *guide) {
    size_t cheapest = 0;
    for (size_t i = 1; i < MOVE_OPENINGS; i++) {
        if (guide->openings[i] && (!cheapest || guide->openings[i] < guide->openings[cheapest])) {
            cheapest = i;
        }
    }
    guide->openings[cheapest] = 0;
    return cheapest;
}

void guide_restart(guide_t *guide, climb_t *climb, proposal_t *proposal) {
    if (guide->restarts++ == 0) {
        take_opening(guide); // the first climb was from that, or from something better
    }
    guide->lowest_cost = guide->retry_count = 0;
    if (guide->restarts % 2 == 0) {
        climb_return_to_best(climb);
        edit_t edit = draw_edit(climb);
        apply(&edit, climb, proposal);
        return;
    }
    climb_forget_current(climb);
    guide->trials = 0;
    size_t opening = take_opening(guide);
    if (opening == 0) {
        opening = 1 + random_below(&climb->random, MOVE_OPENINGS - 1);
        for (size_t count = 1 + random_below(&climb->random, 3); count > 0; count--) {
            proposal_add_move(proposal, climb_draw(climb, NULL));
        }
    }
    proposal_add_words(proposal, move_opening(opening), climb->limits);
}
