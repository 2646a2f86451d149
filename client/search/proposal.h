// A candidate, and the ways to build one.
#ifndef CLIENT_SEARCH_PROPOSAL_H
#define CLIENT_SEARCH_PROPOSAL_H

#include "client/search/climb.h"

#include <optfleet.h>

// Take `actions` from the end of `prefix`. It borrows from the climb until that next learns.
typedef struct {
    history_t *prefix;
    optfleet_action_t actions[CLIMB_ROOM];
    size_t count;
    arena_t words;
} proposal_t;

void proposal_keep(proposal_t *proposal, const sequence_t *sequence, size_t count);
void proposal_add_move(proposal_t *proposal, size_t move);
void proposal_prepend(proposal_t *proposal, const char *action);
void proposal_add_rest(proposal_t *proposal, const sequence_t *sequence, size_t from);

// Adds words between blanks, without the passes that are beyond the limits.
void proposal_add_words(proposal_t *proposal, const char *words, limits_t limits);

// Whether every pass in the words is known to be sound.
bool proposal_is_sound(const char *words);

// Adds an action without its pass number `omitted`, which is from 1 to action_passes() - 1. The
// first pass has to stay, because LLVM infers from it how the others nest.
void proposal_add_without(proposal_t *proposal, const action_t *action, size_t omitted);

// The passes of an action, with an adaptor and all that it holds as one.
size_t action_passes(const action_t *action);

#endif
