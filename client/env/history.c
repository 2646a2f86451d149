#include "client/env/history.h"

void history_push(history_t **history, action_t *action, const digest_t *from, step_t step,
                  log_position_t position) {
    history_t *pushed = memory_check(malloc(sizeof *pushed));
    *pushed = (history_t){
        .references = 1,
        .before = *history,
        .depth = history_depth(*history) + 1,
        .action = action_retain(action),
        .step = step,
        .had_no_effect = digest_is_set(from) && digest_equal(from, &step.state),
        .position = position,
        .cost = COST_UNKNOWN,
    };
    *history = pushed;
}

history_t *history_retain(history_t *history) {
    if (history) {
        history->references++;
    }
    return history;
}

void history_release(history_t **history) {
    for (history_t *at = *history; at && --at->references == 0;) {
        history_t *before = at->before;
        action_release(&at->action);
        free((void *)at->vector.data);
        free(at);
        at = before;
    }
    *history = NULL;
}

status_t history_write_path(const history_t *history, item_t *item, arena_t *arena, err_t *err) {
    size_t count = 0;
    for (const history_t *at = history; at; at = at->before) {
        count += !at->had_no_effect;
    }
    if (count > WIRE_MAX_PATH) {
        return err_set(err, OPTFLEET_OVERLOADED,
                       "a lost state is rebuilt from at most %d changes; reset the environment",
                       WIRE_MAX_PATH);
    }
    item->path.at = arena_new(arena, count, sizeof(hop_t));
    item->path.count = count;
    for (const history_t *at = history; at; at = at->before) {
        if (!at->had_no_effect) {
            item->path.at[--count] = (hop_t){at->action->pipeline, at->step.state};
        }
    }
    return OPTFLEET_OK;
}
