#include "common/base/table.h"

#include "common/base/list.h"
#include "common/base/memory.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define HASH_FUNCTION(key, size, hash) ((hash) = (unsigned)XXH3_64bits(key, size))
#define uthash_fatal(message) memory_check(NULL)
#include <uthash.h>

// A bucket's share, and the allocator's headers for the entry and its value.
enum { ENTRY_OVERHEAD_BYTES = 48 };

typedef struct {
    UT_hash_handle hh;
    node_t by_use;
    void *value;
    size_t bytes;
    char key[];
} entry_t;

struct table {
    entry_t *entries;
    list_t by_use; // least recent first
    size_t bytes;
    size_t limit_bytes;
    void (*destroy)(void *value);
};

table_t *table_new(size_t limit_bytes, void (*destroy)(void *value)) {
    table_t *table = memory_new(1, sizeof *table);
    table->limit_bytes = limit_bytes;
    table->destroy = destroy;
    return table;
}

void table_destroy(table_t **table) {
    if (*table) {
        table_clear(*table);
        free(*table);
        *table = NULL;
    }
}

static entry_t *find(const table_t *table, slice_t key) {
    entry_t *entry = NULL;
    HASH_FIND(hh, table->entries, key.data, key.size, entry);
    return entry;
}

static void *detach(table_t *table, entry_t *entry) {
    void *value = entry->value;
    INVARIANT(table->entries);
    HASH_DELETE(hh, table->entries, entry);
    list_remove(&entry->by_use);
    table->bytes -= entry->bytes;
    free(entry);
    return value;
}

static void evict(table_t *table, entry_t *entry) {
    void *value = detach(table, entry);
    if (table->destroy) {
        table->destroy(value);
    }
}

void *table_get(table_t *table, slice_t key) {
    entry_t *entry = find(table, key);
    if (!entry) {
        return NULL;
    }
    if (table->limit_bytes != TABLE_UNLIMITED) {
        list_append(&table->by_use, &entry->by_use);
    }
    return entry->value;
}

void table_put(table_t *table, slice_t key, void *value, size_t value_bytes) {
    entry_t *entry = memory_new(1, sizeof *entry + key.size);
    memcpy(entry->key, key.data, key.size);
    entry->value = value;
    entry->bytes = sizeof *entry + key.size + value_bytes + ENTRY_OVERHEAD_BYTES;
    table_remove(table, key);
    while (table->by_use.first && table->bytes + entry->bytes > table->limit_bytes) {
        evict(table, LIST_OWNER(list_pop(&table->by_use), entry_t, by_use));
    }
    HASH_ADD_KEYPTR(hh, table->entries, entry->key, (unsigned)key.size, entry);
    list_append(&table->by_use, &entry->by_use);
    table->bytes += entry->bytes;
}

void *table_take(table_t *table, slice_t key) {
    entry_t *entry = find(table, key);
    return entry ? detach(table, entry) : NULL;
}

void table_remove(table_t *table, slice_t key) {
    entry_t *entry = find(table, key);
    if (entry) {
        evict(table, entry);
    }
}

void table_clear(table_t *table) {
    while (table->by_use.first) {
        evict(table, LIST_OWNER(list_pop(&table->by_use), entry_t, by_use));
    }
}

size_t table_count(const table_t *table) {
    return table->by_use.count;
}

size_t table_bytes(const table_t *table) {
    return table->bytes;
}
