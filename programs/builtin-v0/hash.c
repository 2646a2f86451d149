// Churns an open-addressing hash table with insertions, lookups and removals, and checks every
// answer against a directly indexed array. Removal shifts entries back, so there are no tombstones.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { KEY_RANGE = 50000, OPERATIONS = 700000, INITIAL_CAPACITY = 16 };

// A key of zero marks an empty slot.
typedef struct {
    uint32_t key;
    uint32_t value;
} Slot;

typedef struct {
    Slot *slots;
    uint32_t mask;
    uint32_t count;
} Table;

static uint32_t next_random(void) {
    static uint64_t state = 2;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

static uint32_t mix(uint32_t key) {
    key *= 0x9e3779b1U;
    key ^= key >> 15;
    key *= 0x9e3779b1U;
    return key ^ (key >> 16);
}

static Table table_create(uint32_t capacity) {
    Table table = {calloc(capacity, sizeof(Slot)), capacity - 1, 0};
    if (!table.slots) {
        abort();
    }
    return table;
}

// Returns the slot that holds the key, or the empty one where it belongs.
static Slot *table_probe(const Table *table, uint32_t key) {
    uint32_t index = mix(key) & table->mask;
    while (table->slots[index].key != 0 && table->slots[index].key != key) {
        index = (index + 1) & table->mask;
    }
    return &table->slots[index];
}

static void table_grow(Table *table) {
    Table larger = table_create(2 * (table->mask + 1));
    for (uint32_t i = 0; i <= table->mask; i++) {
        if (table->slots[i].key != 0) {
            *table_probe(&larger, table->slots[i].key) = table->slots[i];
        }
    }
    free(table->slots);
    table->slots = larger.slots;
    table->mask = larger.mask;
}

static void table_put(Table *table, uint32_t key, uint32_t value) {
    if (table->count >= table->mask - table->mask / 4) {
        table_grow(table);
    }
    Slot *slot = table_probe(table, key);
    table->count += slot->key == 0;
    *slot = (Slot){key, value};
}

static void table_remove(Table *table, uint32_t key) {
    Slot *slots = table->slots;
    uint32_t mask = table->mask;
    uint32_t hole = (uint32_t)(table_probe(table, key) - slots);
    if (slots[hole].key == 0) {
        return;
    }
    for (uint32_t i = (hole + 1) & mask; slots[i].key != 0; i = (i + 1) & mask) {
        // An entry may fill the hole only if its probe sequence passes through it.
        if (((i - mix(slots[i].key)) & mask) >= ((i - hole) & mask)) {
            slots[hole] = slots[i];
            hole = i;
        }
    }
    slots[hole] = (Slot){0, 0};
    table->count--;
}

int main(void) {
    static uint32_t expected[KEY_RANGE + 1];
    Table table = table_create(INITIAL_CAPACITY);
    uint32_t digest = 0;
    bool correct = true;
    for (uint32_t step = 1; step <= OPERATIONS && correct; step++) {
        uint32_t key = 1 + next_random() % KEY_RANGE;
        uint32_t found = table_probe(&table, key)->value;
        correct = found == expected[key];
        digest = mix(digest + found);
        if (next_random() % 3 == 0) {
            table_remove(&table, key);
            expected[key] = 0;
        } else {
            table_put(&table, key, step);
            expected[key] = step;
        }
    }
    free(table.slots);
    if (!correct) {
        fputs("hash: a lookup gave the wrong value\n", stderr);
        return 1;
    }
    printf("entries: %u in %u slots\n", table.count, table.mask + 1);
    printf("lookups: %08x\n", digest);
    return 0;
}
