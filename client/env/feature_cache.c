#include "client/env/feature_cache.h"

#include "common/env/space.h"

static const space_t KEPT[FEATURE_CACHE_SPACES] = {SPACE_AUTOPHASE, SPACE_INSTCOUNT};

// FEATURE_CACHE_SPACES for any other.
static size_t index_of(slice_t name) {
    size_t index = 0;
    while (index < FEATURE_CACHE_SPACES && !slice_is(name, SPACES[KEPT[index]].name)) {
        index++;
    }
    return index;
}

const result_t *feature_cache_answer(feature_cache_t *feature_cache, const item_t *item,
                                     arena_t *arena) {
    if (item->actions.count > 0) {
        return NULL;
    }
    bool known = digest_equal(&feature_cache->state, &item->state);
    for (size_t i = 0; i < item->observe.count; i++) {
        size_t index = index_of(item->observe.at[i]);
        if (index < FEATURE_CACHE_SPACES) {
            feature_cache->asked[index] = true;
        }
        known = known && index < FEATURE_CACHE_SPACES && feature_cache->vectors[index].size > 0;
    }
    if (!known) {
        return NULL;
    }
    result_t *result = arena_new(arena, 1, sizeof *result);
    result->values.at = arena_new(arena, item->observe.count, sizeof(value_t));
    for (size_t i = 0; i < item->observe.count; i++) {
        slice_t vector = buffer_slice(&feature_cache->vectors[index_of(item->observe.at[i])]);
        result->values.at[result->values.count++] =
            (value_t){VALUE_BYTES, .data = arena_copy(arena, vector)};
    }
    return result;
}

void feature_cache_foresee(feature_cache_t *feature_cache, item_t *item) {
    if (item->actions.count == 0 || !(feature_cache->asked[0] || feature_cache->asked[1])) {
        return;
    }
    bool present[FEATURE_CACHE_SPACES + 1] = {0};
    for (size_t i = 0; i < item->observe.count; i++) {
        present[index_of(item->observe.at[i])] = true;
    }
    size_t other = present[0];
    // The last place is for the reward's cost.
    if (present[0] != present[1] && feature_cache->asked[other] &&
        item->observe.count + 1 < WIRE_MAX_SPACES) {
        item->observe.at[item->observe.count++] = slice_of(SPACES[KEPT[other]].name);
    }
    feature_cache->asked[0] = feature_cache->asked[1] = false;
}

void feature_cache_keep(feature_cache_t *feature_cache, const item_t *item, const result_t *result,
                        const digest_t *state) {
    if (!digest_equal(&feature_cache->state, state)) {
        feature_cache->state = *state;
        feature_cache->vectors[0].size = feature_cache->vectors[1].size = 0;
    }
    for (size_t i = 0; i < result->values.count; i++) {
        size_t index = index_of(item->observe.at[i]);
        const value_t *value = &result->values.at[i];
        if (index < FEATURE_CACHE_SPACES && value->kind == VALUE_BYTES &&
            !feature_cache->vectors[index].size) {
            buffer_append(&feature_cache->vectors[index], value->data.data, value->data.size);
        }
    }
}

void feature_cache_release(feature_cache_t *feature_cache) {
    for (size_t i = 0; i < FEATURE_CACHE_SPACES; i++) {
        buffer_release(&feature_cache->vectors[i]);
    }
}
