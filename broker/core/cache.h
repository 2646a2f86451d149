// What workers have found out: transitions, failures, observations and loads, under one limit in
// bytes. Whatever a lookup returns is valid until the next call that adds or evicts.
#ifndef BROKER_CORE_CACHE_H
#define BROKER_CORE_CACHE_H

#include "common/base/table.h"
#include "common/env/space.h"
#include "common/wire/message.h"

enum { CACHE_LIMIT_FAILURE_MS = 60000 }; // for how long a passed limit is remembered

typedef struct {
    table_t *table;
    size_t limit_bytes; // 0 keeps nothing
    buffer_t key;
} cache_t;

void cache_open(cache_t *cache, size_t limit_bytes);
void cache_close(cache_t *cache);

const step_t *cache_step(cache_t *cache, const digest_t *state, slice_t action);
void cache_add_step(cache_t *cache, const digest_t *state, slice_t action, const step_t *step);
void cache_evict_step(cache_t *cache, const digest_t *state, slice_t action);

// Why the action is known to fail under the limits of `item`, or null.
const char *cache_failure(cache_t *cache, const digest_t *state, slice_t action, const item_t *item,
                          int64_t now_ms);

// A crash, which invalid IR counts as, is kept as a fact. A passed limit is kept briefly.
void cache_add_failure(cache_t *cache, const death_t *death, slice_t action, const item_t *item,
                       int64_t now_ms);

const value_t *cache_value(cache_t *cache, const digest_t *state, query_t query);
void cache_add_value(cache_t *cache, const digest_t *state, query_t query, const value_t *value);

// A load is known by the ids of the item's sources.
const result_t *cache_load(cache_t *cache, const item_t *item);
void cache_add_load(cache_t *cache, const item_t *item, const result_t *result);
void cache_evict_load(cache_t *cache, const item_t *item);

#endif
