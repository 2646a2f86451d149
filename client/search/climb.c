#include "client/search/climb.h"

#include <math.h>

// Beyond this many, a candidate is kept only if it is the best so far.
enum { USUAL_RESERVES = 1 << 14 };

typedef struct {
    digest_t state;
    uint32_t move;
} attempt_t;

void climb_init(climb_t *climb, step_t start, uint64_t cost, uint64_t seed, limits_t limits) {
    *climb = (climb_t){.random = {seed}, .start = start, .no_effect = table_new(4 * MIB, NULL)};
    climb->limits = limits;
    climb->start_cost = climb->current.cost = climb->best.cost = cost;
    SCOPED_ARENA scratch = {0};
    for (size_t i = 0; i < MOVE_COUNT; i++) {
        bool allowed = move_restrict(slice_of(move_name(i)), limits, &scratch);
        climb->weights[i] = allowed ? move_prior(i) : 0;
    }
}

void climb_release(climb_t *climb) {
    for (size_t i = 0; i < climb->reserves.count; i++) {
        history_release(&climb->reserves.at[i]);
    }
    free((void *)climb->reserves.at);
    history_release(&climb->current.history);
    history_release(&climb->best.history);
    table_destroy(&climb->no_effect);
}

size_t climb_draw(climb_t *climb, const digest_t *state) {
    // In some states every move is known to do nothing.
    for (int refusals = 0;;) {
        size_t move = random_below(&climb->random, MOVE_COUNT);
        double chance = (climb->effects[move] + 1) / (climb->tries[move] + 1);
        if (random_unit(&climb->random) >= climb->weights[move] * sqrt(chance)) {
            continue;
        }
        attempt_t attempt = {state ? *state : (digest_t){{0}}, (uint32_t)move};
        if (!table_get(climb->no_effect, TABLE_KEY(attempt)) || ++refusals > 8) {
            return move;
        }
    }
}

bool climb_condense(const climb_t *climb, history_t *history, sequence_t *sequence) {
    size_t count = 0;
    history_t *newest_first[COUNT_OF(sequence->steps)];
    for (history_t *at = history; at; at = at->before) {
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
    *sequence = (sequence_t){.history = history, .count = count, .cost = (uint64_t)history->cost};
    for (size_t i = 0; i < count; i++) {
        sequence->steps[i] = newest_first[count - 1 - i];
        sequence->letters += sequence->steps[i]->action->name.size;
    }
    return count <= CLIMB_LONGEST;
}

static void adopt(sequence_t *kept, const sequence_t *found) {
    history_retain(found->history);
    history_release(&kept->history);
    *kept = *found;
}

static void note_effect(climb_t *climb, const history_t *step) {
    int64_t move = step->action->index;
    if (move < 0) {
        return;
    }
    climb->tries[move]++;
    climb->effects[move] += !step->had_no_effect;
    if (step->had_no_effect) {
        attempt_t attempt = {step->step.state, (uint32_t)move};
        table_put(climb->no_effect, TABLE_KEY(attempt), climb, 0);
    }
}

static bool is_better(const sequence_t *a, const sequence_t *b) {
    if (a->cost != b->cost) {
        return a->cost < b->cost;
    }
    return a->count != b->count ? a->count < b->count : a->letters < b->letters;
}

static void keep_in_reserve(climb_t *climb, history_t *history) {
    uint64_t bound = climb->reserves.count < USUAL_RESERVES ? climb->start_cost : climb->best.cost;
    if (history && (uint64_t)history->cost < bound) {
        climb->reserves.at = memory_grow((void *)climb->reserves.at, &climb->reserve_capacity,
                                         climb->reserves.count + 1, sizeof(history_t *));
        climb->reserves.at[climb->reserves.count++] = history_retain(history);
    }
}

uint64_t climb_learn(climb_t *climb, history_t *history, size_t added, double temperature) {
    history_t *lowest = NULL;
    for (history_t *at = history; added > 0; at = at->before, added--) {
        note_effect(climb, at);
        if (at->cost != COST_UNKNOWN && (!lowest || at->cost <= lowest->cost)) {
            lowest = at;
        }
    }
    keep_in_reserve(climb, lowest);
    double tolerance = -log(1 - random_unit(&climb->random)) * fmax(temperature, 0);
    sequence_t found;
    if (!lowest || (double)lowest->cost > (double)climb->current.cost * (1 + tolerance) ||
        !climb_condense(climb, lowest, &found)) {
        return lowest ? (uint64_t)lowest->cost : UINT64_MAX;
    }
    if (temperature >= 0 &&
        (found.cost < climb->current.cost || found.count <= climb->current.count)) {
        adopt(&climb->current, &found);
    }
    if (is_better(&found, &climb->best)) {
        adopt(&climb->best, &found);
        climb->improvements++;
    }
    return found.cost;
}

void climb_return_to_best(climb_t *climb) {
    adopt(&climb->current, &climb->best);
}

void climb_forget_current(climb_t *climb) {
    adopt(&climb->current, &(sequence_t){.cost = climb->start_cost});
}
