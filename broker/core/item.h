// Checks of a client's item that need no worker.
#ifndef BROKER_CORE_ITEM_H
#define BROKER_CORE_ITEM_H

#include "common/env/space.h"
#include "common/wire/message.h"

// Everything that is cheap to check. The other functions take only items that have passed.
status_t item_check(const item_t *item, err_t *err);

// The rest, which a cache hit has no need of: the syntax of actions from `first_action` on, and
// that sources match their ids.
status_t item_check_content(const item_t *item, size_t first_action, err_t *err);

// Whether there are sources, and each has its data.
bool item_has_sources(const item_t *item);

query_t item_query(const item_t *item, size_t index);

// Whether one answer can serve two such items.
bool item_is_shareable(const item_t *item);

// Appends all that decides the answer to the actions from `first_action` on, taken from `state`.
void item_describe(const item_t *item, const digest_t *state, size_t first_action, buffer_t *key);

#endif
