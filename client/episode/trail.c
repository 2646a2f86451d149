#include "client/episode/trail.h"

void trail_push(trail_t **trail, action_t *action, const digest_t *from, step_t step,
                place_t place) {
    trail_t *pushed = memory_check(malloc(sizeof *pushed));
    *pushed = (trail_t){
        .references = 1,
        .before = *trail,
        .depth = *trail ? (*trail)->depth + 1 : 1,
        .action = action_retain(action),
        .step = step,
        .had_no_effect = digest_is_set(from) && digest_equal(from, &step.state),
        .place = place,
        .cost = COST_UNKNOWN,
    };
    *trail = pushed;
}

trail_t *trail_retain(trail_t *trail) {
    if (trail) {
        trail->references++;
    }
    return trail;
}

void trail_release(trail_t **trail) {
    for (trail_t *at = *trail; at && --at->references == 0;) {
        trail_t *before = at->before;
        action_release(&at->action);
        free((void *)at->vector.data);
        free(at);
        at = before;
    }
    *trail = NULL;
}

status_t trail_write_path(const trail_t *trail, item_t *item, arena_t *arena, err_t *err) {
    size_t count = 0;
    for (const trail_t *at = trail; at; at = at->before) {
        count += !at->had_no_effect;
    }
    if (count > WIRE_MAX_PATH) {
        return err_set(err, OPTFLEET_OVERLOADED,
                       "a lost state is rebuilt from at most %d changes; reset the environment",
                       WIRE_MAX_PATH);
    }
    item->path.at = arena_new(arena, count, sizeof(hop_t));
    item->path.count = count;
    for (const trail_t *at = trail; at; at = at->before) {
        if (!at->had_no_effect) {
            item->path.at[--count] = (hop_t){at->action->pipeline, at->step.state};
        }
    }
    return OPTFLEET_OK;
}
