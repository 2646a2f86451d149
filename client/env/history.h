// The actions that led to a state, newest first. Immutable and counted, so that a fork shares its
// parent's past. A null history is the starting state.
#ifndef CLIENT_ENV_HISTORY_H
#define CLIENT_ENV_HISTORY_H

#include "client/env/action.h"
#include "common/wire/message.h"

enum { COST_UNKNOWN = -1 };

// Where a step stands in the log.
typedef struct {
    uint64_t steps;        // taken so far, failed ones too
    uint64_t episode;      // that logged the last of them, or 0
    uint64_t logged_steps; // `steps` and the history's depth as they were after that one
    size_t logged_depth;
} log_position_t;

typedef struct history {
    size_t references;
    struct history *before;
    size_t depth;
    action_t *action;
    step_t step;
    bool had_no_effect;
    log_position_t position;
    int64_t cost;   // by the environment's reward, or COST_UNKNOWN; may be filled in later
    slice_t vector; // the environment's observation of the state, packed for the log; may be empty
} history_t;

// Adds a step. `from` is the state that it started from.
void history_push(history_t **history, action_t *action, const digest_t *from, step_t step,
                  log_position_t position);

static inline size_t history_depth(const history_t *history) {
    return history ? history->depth : 0;
}

history_t *history_retain(history_t *history);
void history_release(history_t **history);

// Sets the item's path to the steps that had an effect.
status_t history_write_path(const history_t *history, item_t *item, arena_t *arena, err_t *err);

#endif
