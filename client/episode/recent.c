#include "client/episode/recent.h"

#include "common/env/space.h"

static const space_t KEPT[RECENT_SPACES] = {SPACE_AUTOPHASE, SPACE_INSTCOUNT};

// RECENT_SPACES for any other.
static size_t index_of(slice_t name) {
    size_t index = 0;
    while (index < RECENT_SPACES && !slice_is(name, SPACES[KEPT[index]].name)) {
        index++;
    }
    return index;
}

const result_t *recent_answer(recent_t *recent, const item_t *item, arena_t *arena) {
    if (item->actions.count > 0) {
        return NULL;
    }
    bool known = digest_equal(&recent->state, &item->state);
    for (size_t i = 0; i < item->observe.count; i++) {
        size_t index = index_of(item->observe.at[i]);
        if (index < RECENT_SPACES) {
            recent->asked[index] = true;
        }
        known = known && index < RECENT_SPACES && recent->vectors[index].size > 0;
    }
    if (!known) {
        return NULL;
    }
    result_t *result = arena_new(arena, 1, sizeof *result);
    result->values.at = arena_new(arena, item->observe.count, sizeof(value_t));
    for (size_t i = 0; i < item->observe.count; i++) {
        slice_t vector = buffer_slice(&recent->vectors[index_of(item->observe.at[i])]);
        result->values.at[result->values.count++] =
            (value_t){VALUE_BYTES, .data = arena_copy(arena, vector)};
    }
    return result;
}

void recent_foresee(recent_t *recent, item_t *item) {
    if (item->actions.count == 0 || !(recent->asked[0] || recent->asked[1])) {
        return;
    }
    bool present[RECENT_SPACES + 1] = {0};
    for (size_t i = 0; i < item->observe.count; i++) {
        present[index_of(item->observe.at[i])] = true;
    }
    size_t other = present[0];
    // The last place is for the reward's cost.
    if (present[0] != present[1] && recent->asked[other] &&
        item->observe.count + 1 < WIRE_MAX_SPACES) {
        item->observe.at[item->observe.count++] = slice_of(SPACES[KEPT[other]].name);
    }
    recent->asked[0] = recent->asked[1] = false;
}

void recent_keep(recent_t *recent, const item_t *item, const result_t *result,
                 const digest_t *state) {
    if (!digest_equal(&recent->state, state)) {
        recent->state = *state;
        recent->vectors[0].size = recent->vectors[1].size = 0;
    }
    for (size_t i = 0; i < result->values.count; i++) {
        size_t index = index_of(item->observe.at[i]);
        const value_t *value = &result->values.at[i];
        if (index < RECENT_SPACES && value->kind == VALUE_BYTES && !recent->vectors[index].size) {
            buffer_append(&recent->vectors[index], value->data.data, value->data.size);
        }
    }
}

void recent_release(recent_t *recent) {
    for (size_t i = 0; i < RECENT_SPACES; i++) {
        buffer_release(&recent->vectors[i]);
    }
}
