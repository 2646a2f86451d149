// The default strategy, once its openings are in.
#ifndef CLIENT_SEARCH_GUIDED_H
#define CLIENT_SEARCH_GUIDED_H

#include "client/search/proposal.h"

enum { MOST_IN_FLIGHT = 1024, EDIT_MOVES = 2, MOST_RETRIES = 16 };

// A change that can be made to any sequence, so that one which helped can be made again. All zeroes
// is no change.
typedef struct {
    size_t at;      // the steps that stay before it; may be past the end
    size_t dropped; // steps
    size_t omitted; // a pass of the next step, or 0
    size_t moves[EDIT_MOVES];
    size_t move_count;
    const char *ending; // stock words for after the last step, or null
    uint64_t base_cost; // of the sequence that it was last made to, or 0
} edit_t;

// All zeroes is the start of a search.
typedef struct {
    edit_t *flying; // by the candidate's number, modulo MOST_IN_FLIGHT
    edit_t last_gain;
    edit_t retries[MOST_RETRIES];
    size_t retry_count;
    uint64_t
        openings[MOVE_OPENINGS]; // the costs of the stock ones that are yet to be climbed, or 0
    uint64_t restarts;
    size_t trials;              // made since the last restart
    size_t cuts;                // tried in this round of shortening
    uint64_t improvements_seen; // when that round began
    uint64_t lowest_cost;       // the lowest cost since the last restart, or 0
    uint64_t stale;             // proposals since that fell by enough to matter
} guide_t;

void guide_release(guide_t *guide);

// A change to the current sequence, for the candidate with this number.
void guide_propose(guide_t *guide, climb_t *climb, uint64_t number, proposal_t *proposal);

// The winner without one of its steps or passes. Returns false once none can go.
bool guide_shorten(guide_t *guide, const climb_t *climb, proposal_t *proposal);

// Call once for each proposal. True if the climb has long found nothing.
bool guide_is_stuck(guide_t *guide, const climb_t *climb);

// Starts again: from the next best stock opening, and once each has had its turn, from one with a
// few actions before it. Every other time, it goes back to the winner instead.
void guide_restart(guide_t *guide, climb_t *climb, proposal_t *proposal);

// Stock opening `index` reached `cost`.
void guide_note_opening(guide_t *guide, size_t index, uint64_t cost);

// Candidate `number` reached `cost` when the current sequence had `current_cost`.
void guide_learn(guide_t *guide, uint64_t number, uint64_t cost, uint64_t current_cost);

#endif
