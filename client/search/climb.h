// What a search knows: its current and best sequences, and which actions have had an effect.
// Nothing here or in strategy.h sends a message or reads a clock, so the same seed and results give
// the same proposals.
#ifndef CLIENT_SEARCH_CLIMB_H
#define CLIENT_SEARCH_CLIMB_H

#include "client/env/history.h"
#include "client/search/moves.h"
#include "common/base/random.h"
#include "common/base/table.h"

enum { CLIMB_LONGEST = 160, CLIMB_ROOM = CLIMB_LONGEST + 32 };

// The steps of a history that matter: without those that had no effect or were later undone.
typedef struct {
    history_t *history;
    history_t *steps[CLIMB_ROOM];
    size_t count;
    size_t letters; // in their names
    uint64_t cost;
} sequence_t;

typedef struct {
    random_t random;
    limits_t limits;
    step_t start;
    uint64_t start_cost;
    sequence_t current;
    sequence_t best;
    uint64_t improvements;      // times that `best` has changed
    double weights[MOVE_COUNT]; // 0 for a move that is not allowed
    double tries[MOVE_COUNT];
    double effects[MOVE_COUNT];
    // Where candidates ended, to fall back on if the best proves wrong.
    ARRAY_OF(history_t *) reserves;
    size_t reserve_capacity;
    table_t *no_effect; // keys only: a state and a move
} climb_t;

void climb_init(climb_t *climb, step_t start, uint64_t cost, uint64_t seed, limits_t limits);
void climb_release(climb_t *climb);

// A move that is likely to help, and not known to do nothing in `state`, which may be null.
size_t climb_draw(climb_t *climb, const digest_t *state);

// `history` is where a proposal ended, and its last `added` steps are new. The cheapest of those
// may become the best sequence. It becomes the current one if it is no worse than that, or by
// chance if it is worse by about the share `temperature`; with a negative temperature, never.
// Returns its cost, or UINT64_MAX if there is none.
uint64_t climb_learn(climb_t *climb, history_t *history, size_t added, double temperature);

// Borrows `history`. Returns false if the sequence is too long.
bool climb_condense(const climb_t *climb, history_t *history, sequence_t *sequence);

void climb_return_to_best(climb_t *climb);
void climb_forget_current(climb_t *climb);

#endif
