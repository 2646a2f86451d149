#include "log/vector_index.h"

#include "log/statement.h"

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

static struct slot *find(const vector_index_t *index, struct slot wanted) {
    for (size_t i = wanted.key;; i++) {
        struct slot *slot = &index->slots[i & (index->capacity - 1)];
        if (!slot->rest ||
            (slot->key == wanted.key && !((slot->rest ^ wanted.rest) & CHECK_MASK))) {
            return slot;
        }
    }
}

static void make_room(vector_index_t *index) {
    vector_index_t old = *index;
    bool grows = old.capacity < MOST_CAPACITY;
    *index = (vector_index_t){.capacity = grows ? 2 * old.capacity : old.capacity};
    index->slots = memory_new(index->capacity, sizeof *index->slots);
    for (size_t i = 0; grows && i < old.capacity; i++) {
        if (old.slots[i].rest) {
            *find(index, old.slots[i]) = old.slots[i];
            index->count++;
        }
    }
    free(old.slots);
}

uint64_t vector_index_get(const vector_index_t *index, const digest_t *state, uint64_t space) {
    return find(index, slot_of(state, space))->rest >> CHECK_BITS;
}

void vector_index_put(vector_index_t *index, const digest_t *state, uint64_t space, uint64_t id) {
    if (index->count >= index->capacity / 4 * 3) {
        make_room(index);
    }
    struct slot slot = slot_of(state, space);
    slot.rest |= id << CHECK_BITS;
    *find(index, slot) = slot;
    index->count++;
}

status_t vector_index_load(vector_index_t *index, database_t *database, err_t *err) {
    if (index->slots) {
        return OPTFLEET_OK;
    }
    *index = (vector_index_t){memory_new(FIRST_CAPACITY, sizeof *index->slots), FIRST_CAPACITY};
    sqlite3_stmt *query = NULL;
    TRY(statement_prepare(database,
                          "SELECT state, space, id FROM Vectors WHERE length(state) = 20 AND "
                          "id > (SELECT max(id) - 1000000 FROM Vectors)",
                          &query, err));
    while (sqlite3_step(query) == SQLITE_ROW) {
        vector_index_put(index, sqlite3_column_blob(query, 0),
                         (uint64_t)sqlite3_column_int64(query, 1),
                         (uint64_t)sqlite3_column_int64(query, 2));
    }
    return database_check(database, sqlite3_finalize(query), err);
}

void vector_index_release(vector_index_t *index) {
    free(index->slots);
    *index = (vector_index_t){0};
}
