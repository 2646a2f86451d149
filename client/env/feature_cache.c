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

bool feature_cache_answer(feature_cache_t *cache, const item_t *item, arena_t *arena,
                          result_t *result) {
    if (item->actions.count > 0) {
        return false;
    }
    bool known = digest_equal(&cache->state, &item->state);
    for (size_t i = 0; i < item->observe.count; i++) {
        size_t index = index_of(item->observe.at[i]);
        if (index < FEATURE_CACHE_SPACES) {
            cache->asked[index] = true;
        }
        known = known && index < FEATURE_CACHE_SPACES && cache->vectors[index].size > 0;
    }
    if (!known) {
        return false;
    }
    result->values.at = arena_new(arena, item->observe.count, sizeof(value_t));
    for (size_t i = 0; i < item->observe.count; i++) {
        slice_t vector = buffer_slice(&cache->vectors[index_of(item->observe.at[i])]);
        result->values.at[result->values.count++] =
            (value_t){VALUE_BYTES, .data = arena_copy(arena, vector)};
    }
    return true;
}

void feature_cache_foresee(feature_cache_t *cache, item_t *item) {
    if (item->actions.count == 0 || !(cache->asked[0] || cache->asked[1])) {
        return;
    }
    bool present[FEATURE_CACHE_SPACES + 1] = {0};
    for (size_t i = 0; i < item->observe.count; i++) {
        present[index_of(item->observe.at[i])] = true;
    }
    size_t other = present[0];
    // The last place is for the reward's cost.
    if (present[0] != present[1] && cache->asked[other] &&
        item->observe.count + 1 < WIRE_MAX_SPACES) {
        item->observe.at[item->observe.count++] = slice_of(SPACES[KEPT[other]].name);
    }
    cache->asked[0] = cache->asked[1] = false;
}

void feature_cache_keep(feature_cache_t *cache, const item_t *item, const result_t *result,
                        const digest_t *state) {
    if (!digest_equal(&cache->state, state)) {
        cache->state = *state;
        cache->vectors[0].size = cache->vectors[1].size = 0;
    }
    for (size_t i = 0; i < result->values.count; i++) {
        size_t index = index_of(item->observe.at[i]);
        const value_t *value = &result->values.at[i];
        if (index < FEATURE_CACHE_SPACES && value->kind == VALUE_BYTES &&
            !cache->vectors[index].size) {
            buffer_append(&cache->vectors[index], value->data.data, value->data.size);
        }
    }
}

void feature_cache_release(feature_cache_t *cache) {
    for (size_t i = 0; i < FEATURE_CACHE_SPACES; i++) {
        buffer_release(&cache->vectors[i]);
    }
}
