#include "logger/seen.h"

#include "logger/statement.h"

enum { FIRST_CAPACITY = 1 << 12, MOST_CAPACITY = 1 << 23, CHECK_BITS = 24 };

#define CHECK_MASK (((uint64_t)1 << CHECK_BITS) - 1)

// 88 bits of a state's id stand for it.
struct slot {
    uint64_t key;
    uint64_t rest; // the row's id, above more bits of the state's; 0 if the slot is free
};

static struct slot slot_of(const digest_t *state, uint64_t space) {
    struct slot slot;
    memcpy(&slot, state->bytes, sizeof slot);
    slot.key ^= space * 0x9e3779b97f4a7c15U;
    slot.rest &= CHECK_MASK;
    return slot;
}

static struct slot *find(const seen_t *seen, struct slot wanted) {
    for (size_t i = wanted.key;; i++) {
        struct slot *slot = &seen->slots[i & (seen->capacity - 1)];
        if (!slot->rest ||
            (slot->key == wanted.key && !((slot->rest ^ wanted.rest) & CHECK_MASK))) {
            return slot;
        }
    }
}

static void make_room(seen_t *seen) {
    seen_t old = *seen;
    bool grows = old.capacity < MOST_CAPACITY;
    *seen = (seen_t){.capacity = grows ? 2 * old.capacity : old.capacity};
    seen->slots = memory_new(seen->capacity, sizeof *seen->slots);
    for (size_t i = 0; grows && i < old.capacity; i++) {
        if (old.slots[i].rest) {
            *find(seen, old.slots[i]) = old.slots[i];
            seen->count++;
        }
    }
    free(old.slots);
}

uint64_t seen_get(const seen_t *seen, const digest_t *state, uint64_t space) {
    return find(seen, slot_of(state, space))->rest >> CHECK_BITS;
}

void seen_put(seen_t *seen, const digest_t *state, uint64_t space, uint64_t id) {
    if (seen->count >= seen->capacity / 4 * 3) {
        make_room(seen);
    }
    struct slot slot = slot_of(state, space);
    slot.rest |= id << CHECK_BITS;
    *find(seen, slot) = slot;
    seen->count++;
}

status_t seen_load(seen_t *seen, database_t *database, err_t *err) {
    if (seen->slots) {
        return OPTFLEET_OK;
    }
    *seen = (seen_t){memory_new(FIRST_CAPACITY, sizeof *seen->slots), FIRST_CAPACITY};
    sqlite3_stmt *query = NULL;
    TRY(statement_prepare(database,
                          "SELECT state, space, id FROM Vectors WHERE length(state) = 20 AND "
                          "id > (SELECT max(id) - 1000000 FROM Vectors)",
                          &query, err));
    while (sqlite3_step(query) == SQLITE_ROW) {
        seen_put(seen, sqlite3_column_blob(query, 0), (uint64_t)sqlite3_column_int64(query, 1),
                 (uint64_t)sqlite3_column_int64(query, 2));
    }
    return database_check(database, sqlite3_finalize(query), err);
}

void seen_release(seen_t *seen) {
    free(seen->slots);
    *seen = (seen_t){0};
}
