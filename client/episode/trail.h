// The actions that led to a state, newest first. Immutable and counted, so that a fork shares its
// parent's past. A null trail is the starting state.
#ifndef CLIENT_EPISODE_TRAIL_H
#define CLIENT_EPISODE_TRAIL_H

#include "client/episode/action.h"
#include "common/wire/message.h"

enum { COST_UNKNOWN = -1 };

// Where a step stands in the log.
typedef struct {
    uint64_t steps;        // taken so far, failed ones too
    uint64_t episode;      // that logged the last of them, or 0
    uint64_t logged_steps; // `steps` and the trail's depth as they were after that one
    size_t logged_depth;
} place_t;

typedef struct trail {
    size_t references;
    struct trail *before;
    size_t depth;
    action_t *action;
    step_t step;
    bool had_no_effect;
    place_t place;
    int64_t cost;   // by the environment's reward, or COST_UNKNOWN; may be filled in later
    slice_t vector; // the environment's observation of the state, packed for the log; may be empty
} trail_t;

// Adds a step. `from` is the state that it started from.
void trail_push(trail_t **trail, action_t *action, const digest_t *from, step_t step,
                place_t place);

trail_t *trail_retain(trail_t *trail);
void trail_release(trail_t **trail);

// Sets the item's path to the steps that had an effect.
status_t trail_write_path(const trail_t *trail, item_t *item, arena_t *arena, err_t *err);

#endif
