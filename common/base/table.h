// A hash table from byte strings to values that it owns, with an optional limit in bytes that is
// kept by evicting the least recently used entries. Every cache and index in optfleet is one.
#ifndef COMMON_BASE_TABLE_H
#define COMMON_BASE_TABLE_H

#include "common/base/memory.h"

#include <stdint.h>

#define TABLE_UNLIMITED SIZE_MAX

// A variable's own bytes as a key.
#define TABLE_KEY(variable) ((slice_t){(const char *)&(variable), sizeof(variable)})

typedef struct table table_t;

// `destroy`, if not null, is called on each value that is evicted, replaced or removed.
table_t *table_new(size_t limit_bytes, void (*destroy)(void *value));
void table_destroy(table_t **table);

// Returns null if absent. A hit counts as a use.
void *table_get(table_t *table, slice_t key);

// `value_bytes` counts toward the limit, with the table's own cost per entry. The newest entry is
// never evicted, so the table can pass its limit by that one entry.
void table_put(table_t *table, slice_t key, void *value, size_t value_bytes);

// Removes an entry and hands its value to the caller. Returns null if absent.
void *table_take(table_t *table, slice_t key);

void table_remove(table_t *table, slice_t key);
void table_clear(table_t *table);

size_t table_count(const table_t *table);
size_t table_bytes(const table_t *table);

#endif
