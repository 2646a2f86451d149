#include "client/search/climb.h"

#include <math.h>

// A candidate that is worse by this share of the cost is accepted about one time in three.
static const double TEMPERATURE = 0.001;

static const char *const OPENINGS[][4] = {
    {"default<Oz>"},
    {"default<Oz>", "default<Oz>"},
    {"-sroa", "-instcombine", "-simplifycfg", "default<Oz>"},
    {"-sroa", "-gvn-hoist", "-simplifycfg", "default<Oz>"},
};

// Most passes pay off only once something has tidied up after them.
static const char *const TIDIERS[][4] = {
    {"-instcombine", "-simplifycfg"},
    {"-simplifycfg", "-instcombine", "-simplifycfg"},
    {"-sroa", "-early-cse-memssa", "-instcombine", "-simplifycfg"},
    {"-gvn", "-instcombine", "-adce", "-simplifycfg"},
    {"default<Oz>"},
};

void climb_init(climb_t *climb, step_t start, uint64_t cost, uint64_t seed, bool unsafe) {
    *climb = (climb_t){.random = {seed}, .start = start};
    climb->current.cost = climb->best.cost = cost;
    for (size_t i = 0; i < CATALOG_SIZE; i++) {
        climb->allowed[i] = unsafe || !CATALOG[i].unsafe;
    }
}

void climb_release(climb_t *climb) {
    trail_release(&climb->current.trail);
    trail_release(&climb->best.trail);
}

static double weight_of(const climb_t *climb, size_t index) {
    return climb->allowed[index] ? (climb->effects[index] + 0.5) / (climb->tries[index] + 1) : 0;
}

static void add_random(climb_t *climb, proposal_t *proposal, size_t count) {
    while (count > 0) {
        size_t index = random_below(&climb->random, CATALOG_SIZE);
        if (random_unit(&climb->random) < weight_of(climb, index)) {
            proposal->actions[proposal->count++] = (optfleet_action_t){(int64_t)index};
            count--;
        }
    }
}

static void add_named(proposal_t *proposal, const char *const names[4]) {
    for (size_t i = 0; i < 4 && names[i]; i++) {
        proposal->actions[proposal->count++] = (optfleet_action_t){.text = names[i]};
    }
}

void climb_propose(climb_t *climb, proposal_t *proposal) {
    const sequence_t *current = &climb->current;
    random_t *random = &climb->random;
    proposal->prefix = NULL;
    proposal->count = 0;
    if (climb->proposals < COUNT_OF(OPENINGS)) {
        add_named(proposal, OPENINGS[climb->proposals++]);
        return;
    }
    // What follows the change must be run again, so late changes are cheaper and come more often.
    double share = random_unit(random);
    size_t rerun = (size_t)(share * share * share * (double)(current->count + 1));
    size_t kept = current->count - rerun;
    size_t dropped = rerun > 0 ? random_below(random, 3) : 0;
    proposal->prefix = kept > 0 ? current->steps[kept - 1] : NULL;
    add_random(climb, proposal, random_below(random, 4) + (dropped == 0));
    for (size_t i = kept + dropped; i < current->count; i++) {
        proposal->actions[proposal->count++] =
            (optfleet_action_t){.text = current->steps[i]->action->name.data};
    }
    add_random(climb, proposal, random_below(random, 4));
    add_named(proposal, TIDIERS[random_below(random, COUNT_OF(TIDIERS))]);
}

// Returns false if the sequence is too long.
static bool condense(const climb_t *climb, trail_t *trail, sequence_t *sequence) {
    size_t count = 0;
    trail_t *newest_first[COUNT_OF(sequence->steps)];
    for (trail_t *at = trail; at; at = at->before) {
        // An earlier visit to a state makes all that lies between needless.
        for (size_t i = 0; i < count; i++) {
            count = digest_equal(&newest_first[i]->step.state, &at->step.state) ? i : count;
        }
        if (digest_equal(&at->step.state, &climb->start.state)) {
            break;
        }
        if (count == COUNT_OF(newest_first)) {
            return false;
        }
        newest_first[count++] = at;
    }
    *sequence = (sequence_t){.trail = trail, .count = count, .cost = (uint64_t)trail->cost};
    for (size_t i = 0; i < count; i++) {
        sequence->steps[i] = newest_first[count - 1 - i];
    }
    return count <= CLIMB_LONGEST;
}

static void adopt(sequence_t *kept, const sequence_t *found) {
    trail_retain(found->trail);
    trail_release(&kept->trail);
    *kept = *found;
}

void climb_learn(climb_t *climb, trail_t *trail, size_t added) {
    trail_t *lowest = NULL;
    for (trail_t *at = trail; added > 0; at = at->before, added--) {
        if (at->action->index >= 0) {
            climb->tries[at->action->index]++;
            climb->effects[at->action->index] += !at->had_no_effect;
        }
        if (at->cost != COST_UNKNOWN && (!lowest || at->cost <= lowest->cost)) {
            lowest = at;
        }
    }
    if (!lowest) {
        return;
    }
    double loss = (double)lowest->cost - (double)climb->current.cost;
    double tolerance = -log(1 - random_unit(&climb->random)) * TEMPERATURE;
    sequence_t found;
    if (loss > tolerance * (double)climb->current.cost || !condense(climb, lowest, &found)) {
        return;
    }
    if (loss < 0 || found.count <= climb->current.count) {
        adopt(&climb->current, &found);
    }
    if (found.cost < climb->best.cost ||
        (found.cost == climb->best.cost && found.count < climb->best.count)) {
        adopt(&climb->best, &found);
    }
}
