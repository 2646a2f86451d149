#include "broker/core/directory.h"

#include "common/base/memory.h"

state_holders_t *directory_find(table_t *directory, const digest_t *state) {
    return table_get(directory, TABLE_KEY(*state));
}

// The holder's index, or else the last one.
static size_t index_of(const state_holders_t *where, uint64_t serial) {
    size_t index = 0;
    while (index < DIRECTORY_HOLDERS - 1 && where->holders[index] != serial) {
        index++;
    }
    return index;
}

void directory_add(table_t *directory, const digest_t *state, uint64_t serial, bool live) {
    state_holders_t *where = directory_find(directory, state);
    if (!where) {
        where = memory_new(1, sizeof *where);
        table_put(directory, TABLE_KEY(*state), where, sizeof *where);
    }
    memmove(&where->holders[1], &where->holders[0], index_of(where, serial) * sizeof serial);
    where->holders[0] = serial;
    if (live) {
        where->live = serial;
    }
}

void directory_remove(table_t *directory, const digest_t *state, uint64_t serial) {
    state_holders_t *where = directory_find(directory, state);
    if (!where) {
        return;
    }
    size_t index = index_of(where, serial);
    if (where->holders[index] == serial) {
        where->holders[index] = 0;
    }
    if (where->live == serial) {
        where->live = 0;
    }
}

bool directory_holds(table_t *directory, const digest_t *state, uint64_t serial) {
    const state_holders_t *where = directory_find(directory, state);
    return where && (where->live == serial || where->holders[index_of(where, serial)] == serial);
}
