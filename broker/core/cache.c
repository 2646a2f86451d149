#include "broker/core/cache.h"

// One huge observation must not push out everything else.
enum { LARGEST_SHARE = 8 };

typedef enum { KIND_STEP, KIND_FAILURE, KIND_VALUE, KIND_LOAD } kind_t;

typedef struct {
    cause_t cause;
    uint64_t limit;
    bool by_default; // the limit was the worker's own
    int64_t until_ms;
} failure_t;

void cache_open(cache_t *cache, size_t limit_bytes) {
    *cache = (cache_t){.table = table_new(limit_bytes, free), .limit_bytes = limit_bytes};
}

void cache_close(cache_t *cache) {
    table_destroy(&cache->table);
    buffer_release(&cache->key);
}

static void start_key(cache_t *cache, kind_t kind) {
    char tag = (char)kind;
    cache->key.size = 0;
    buffer_append(&cache->key, &tag, 1);
}

static slice_t state_key(cache_t *cache, kind_t kind, const digest_t *state, slice_t rest) {
    start_key(cache, kind);
    buffer_append(&cache->key, state, sizeof *state);
    buffer_append(&cache->key, rest.data, rest.size);
    return buffer_slice(&cache->key);
}

static slice_t load_key(cache_t *cache, const item_t *item) {
    start_key(cache, KIND_LOAD);
    for (size_t i = 0; i < item->sources.count; i++) {
        buffer_append(&cache->key, &item->sources.at[i].id, sizeof(digest_t));
    }
    return buffer_slice(&cache->key);
}

// Keeps a copy of `head`, followed by `tail` and a NUL. Returns it, or null if it is too large.
static void *add(cache_t *cache, slice_t key, const void *head, size_t head_bytes, slice_t tail) {
    size_t bytes = head_bytes + tail.size + 1;
    if (key.size + bytes > cache->limit_bytes / LARGEST_SHARE) {
        return NULL;
    }
    char *kept = memory_new(bytes, 1);
    memcpy(kept, head, head_bytes);
    if (tail.size > 0) {
        memcpy(kept + head_bytes, tail.data, tail.size);
    }
    table_put(cache->table, key, kept, bytes);
    return kept;
}

const step_t *cache_step(cache_t *cache, const digest_t *state, slice_t action) {
    return table_get(cache->table, state_key(cache, KIND_STEP, state, action));
}

void cache_add_step(cache_t *cache, const digest_t *state, slice_t action, const step_t *step) {
    add(cache, state_key(cache, KIND_STEP, state, action), step, sizeof *step, (slice_t){0});
}

void cache_evict_step(cache_t *cache, const digest_t *state, slice_t action) {
    table_remove(cache->table, state_key(cache, KIND_STEP, state, action));
}

static uint64_t limit_asked(const item_t *item, cause_t cause) {
    return cause == CAUSE_TIME ? item->timeout_ms : item->memory_mb;
}

const char *cache_failure(cache_t *cache, const digest_t *state, slice_t action, const item_t *item,
                          int64_t now_ms) {
    const failure_t *failure =
        table_get(cache->table, state_key(cache, KIND_FAILURE, state, action));
    if (!failure) {
        return NULL;
    }
    uint64_t asked = limit_asked(item, failure->cause);
    bool no_higher = asked ? asked <= failure->limit : failure->by_default;
    bool holds = failure->cause == CAUSE_CRASH || (no_higher && now_ms < failure->until_ms);
    return holds ? (const char *)(failure + 1) : NULL;
}

void cache_add_failure(cache_t *cache, const death_t *death, slice_t action, const item_t *item,
                       int64_t now_ms) {
    failure_t failure = {
        .cause = death->cause,
        .limit = death->limit,
        .by_default = limit_asked(item, death->cause) == 0,
        .until_ms = now_ms + CACHE_LIMIT_FAILURE_MS,
    };
    add(cache, state_key(cache, KIND_FAILURE, &death->state, action), &failure, sizeof failure,
        death->message);
}

const value_t *cache_value(cache_t *cache, const digest_t *state, query_t query) {
    return table_get(cache->table, state_key(cache, KIND_VALUE, state, TABLE_KEY(query)));
}

void cache_add_value(cache_t *cache, const digest_t *state, query_t query, const value_t *value) {
    if (SPACES[query.space].uncacheable || cache_value(cache, state, query)) {
        return;
    }
    value_t *kept = add(cache, state_key(cache, KIND_VALUE, state, TABLE_KEY(query)), value,
                        sizeof *value, value->data);
    if (kept) {
        kept->data.data = (const char *)(kept + 1);
    }
}

const result_t *cache_load(cache_t *cache, const item_t *item) {
    return table_get(cache->table, load_key(cache, item));
}

void cache_add_load(cache_t *cache, const item_t *item, const result_t *result) {
    result_t load = {.state = result->state, .instructions = result->instructions};
    result_t *kept = add(cache, load_key(cache, item), &load, sizeof load, result->message);
    if (kept && result->message.data) {
        kept->message = (slice_t){(const char *)(kept + 1), result->message.size};
    }
}

void cache_evict_load(cache_t *cache, const item_t *item) {
    table_remove(cache->table, load_key(cache, item));
}
