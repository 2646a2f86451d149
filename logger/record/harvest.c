#include "logger/record/harvest.h"

#include "common/env/vector.h"
#include "common/os/clock.h"

enum {
    IN_FLIGHT = 16,     // questions; their answers can be large
    STRETCH_ROWS = 256, // read at a time
    CROP_MS = 250,      // a crop is handed over after about this long, or at this size
    CROP_MB = 32,
};

// A row of Steps, or the start of an episode.
typedef struct {
    uint64_t id;
    stride_t stride;
    spot_t origin;
    uint64_t vectors[2]; // before and after
} entry_t;

typedef struct {
    question_t question;
    const wanted_t *space; // null for a row of Observations
    slice_t names[GYM_SPACE_COUNT];
    slice_t baseline;
} errand_t;

// One call of harvest_next().
typedef struct {
    harvest_t *harvest;
    reader_t *log;
    crop_t *crop;
    table_t *handled; // by state and space
    errand_t errands[IN_FLIGHT];
    size_t begun;
    size_t ended;
    int64_t until_ms;
    arena_t arena;
} round_t;

mark_t harvest_end(reader_t *reader) {
    return (mark_t){reader_integer(reader, "SELECT max(id) FROM Steps", 0, 0),
                    reader_integer(reader, "SELECT max(id) FROM Episodes", 0, 0)};
}

sqlite3_stmt *harvest_find(reader_t *reader, const digest_t *state, const wanted_t *space) {
    sqlite3_stmt *query = reader_query(reader,
                                       "SELECT value, message FROM Recorded WHERE state = ? AND "
                                       "space = (SELECT id FROM Spaces WHERE name = ?)",
                                       0, 0);
    if (query) {
        sqlite3_bind_blob(query, 1, state, DIGEST_BYTES, SQLITE_TRANSIENT);
        sqlite3_bind_text(query, 2, space->name.text, -1, SQLITE_TRANSIENT);
    }
    return query;
}

sqlite3_stmt *harvest_find_vector(reader_t *reader, uint64_t vector, const wanted_t *space) {
    sqlite3_stmt *query = reader_query(reader,
                                       "SELECT data, NULL FROM Vectors WHERE id = ? AND "
                                       "space = (SELECT id FROM Spaces WHERE name = ?)",
                                       vector, 0);
    if (query) {
        sqlite3_bind_text(query, 2, space->name.text, -1, SQLITE_TRANSIENT);
    }
    return query;
}

static bool has_row(reader_t *reader, sqlite3_stmt *query) {
    bool found = reader_next(reader, query);
    sqlite3_reset(query);
    return found;
}

static bool is_stored(const round_t *round, const digest_t *state, const wanted_t *space) {
    reader_t *target = round->harvest->target;
    if (space) {
        return has_row(target, harvest_find(target, state, space)) ||
               (target != round->log &&
                has_row(round->log, harvest_find(round->log, state, space)));
    }
    sqlite3_stmt *query =
        reader_query(target, "SELECT 1 FROM Observations WHERE state_id = ?", 0, 0);
    if (query) {
        sqlite3_bind_text(query, 1, digest_hex(state).text, -1, SQLITE_TRANSIENT);
    }
    return has_row(target, query);
}

static void add_recorded(crop_t *crop, const errand_t *errand) {
    const question_t *question = &errand->question;
    value_t cells[] = {cell_text(slice_of(errand->space->name.text)),
                       cell_digest(&question->spot.state),
                       {0},
                       {0}};
    buffer_t compressed = {0};
    slice_t packed = {0};
    const value_t *value = question->result ? &question->result->values.at[0] : NULL;
    if (!value) {
        cells[3] = cell_text(slice_of(question->failure.message));
    } else if (value->kind == VALUE_INTEGER) {
        cells[2] = *value;
    } else if (SPACES[errand->space->query.space].shape == SHAPE_VECTOR) {
        cells[2] = cell_bytes(packed = vector_pack(value->data));
    } else {
        crop_compress(value->data, &compressed);
        cells[2] = cell_bytes(buffer_slice(&compressed));
    }
    crop_add(crop, CROP_RECORDED, cells, COUNT_OF(cells), 0);
    buffer_release(&compressed);
    free((void *)packed.data);
}

static status_t end_errand(round_t *round, err_t *err) {
    errand_t *errand = &round->errands[round->ended % IN_FLIGHT];
    question_t *question = &errand->question;
    TRY(replay_wait(question, err));
    if (errand->space) {
        add_recorded(round->crop, errand);
    } else if (!question->result ||
               gym_add_observation(&question->spot.state, question->result->values.at, round->crop,
                                   &question->failure) != OPTFLEET_OK) {
        round->harvest->losses++;
        round->harvest->last_loss = question->failure;
    }
    question_release(question);
    round->ended++;
    return OPTFLEET_OK;
}

static status_t want(round_t *round, spot_t spot, const wanted_t *space, err_t *err) {
    uint8_t key[DIGEST_BYTES + 1];
    memcpy(key, spot.state.bytes, DIGEST_BYTES);
    key[DIGEST_BYTES] = space ? (uint8_t)(space - round->harvest->wish->spaces) : UINT8_MAX;
    if (!digest_is_set(&spot.state) || table_get(round->handled, TABLE_KEY(key))) {
        return OPTFLEET_OK;
    }
    table_put(round->handled, TABLE_KEY(key), round, 0);
    if (is_stored(round, &spot.state, space)) {
        return OPTFLEET_OK;
    }
    if (round->begun - round->ended == IN_FLIGHT) {
        TRY(end_errand(round, err));
    }
    errand_t *errand = &round->errands[round->begun++ % IN_FLIGHT];
    *errand = (errand_t){.question.spot = spot, .space = space};
    item_t *item = &errand->question.call.item;
    item->observe.at = errand->names;
    item->observe.count = space ? 1 : GYM_SPACE_COUNT;
    for (size_t i = 0; i < item->observe.count; i++) {
        errand->names[i] = slice_of(space ? space->wire_name.text : GYM_SPACES[i]);
    }
    errand->baseline = slice_of(space ? BASELINE_PIPELINES[space->query.baseline] : NULL);
    item->actions.at = &errand->baseline;
    item->actions.count = errand->baseline.size > 0;
    return replay_ask(round->harvest->replay, &errand->question, err);
}

static status_t want_spaces(round_t *round, const entry_t *entry, spot_t spot, uint64_t vector,
                            err_t *err) {
    const harvest_t *harvest = round->harvest;
    for (size_t i = 0; i < harvest->wish->count; i++) {
        const wanted_t *space = &harvest->wish->spaces[i];
        if (!harvest->uses_vectors ||
            !has_row(round->log, harvest_find_vector(round->log, vector, space))) {
            TRY(want(round, space->query.baseline ? entry->origin : spot, space, err));
        }
    }
    return OPTFLEET_OK;
}

static status_t take_step(round_t *round, const entry_t *entry, err_t *err) {
    spot_t before = entry->stride.before;
    spot_t after = {before.program, before.episode, before.steps + 1, entry->stride.after.state};
    TRY(want_spaces(round, entry, before, entry->vectors[0], err));
    TRY(want_spaces(round, entry, after, entry->vectors[1], err));
    round->crop->mark.cursor = entry->id;
    if (!round->harvest->gym) {
        return OPTFLEET_OK;
    }
    after.state = (digest_t){0};
    TRY(gym_add_step(round->harvest->gym, &entry->stride, round->crop, &after.state, err));
    return want(round, after, NULL, err);
}

// CompilerGym's logger has a row for each reset.
static status_t take_start(round_t *round, const entry_t *entry, err_t *err) {
    spot_t spot = entry->stride.before;
    round->crop->mark.episode = entry->id;
    TRY(gym_add_start(round->harvest->gym, spot, round->crop, &spot.state, err));
    return want(round, spot, NULL, err);
}

static entry_t read_entry(sqlite3_stmt *query, arena_t *arena) {
    uint64_t program = column_integer(query, 1);
    return (entry_t){
        .id = column_integer(query, 0),
        .stride = {.before = {program, column_integer(query, 2), column_integer(query, 3),
                              column_digest(query, 4)},
                   .after = {column_digest(query, 5), column_integer(query, 6)},
                   .action = arena_copy(arena, column_bytes(query, 7)),
                   .pipeline = arena_copy(arena, column_bytes(query, 8)),
                   .passed = column_integer(query, 9) == OPTFLEET_PASS,
                   .done = column_integer(query, 10)},
        .origin = {.program = program, .state = column_digest(query, 11)},
        .vectors = {column_integer(query, 12), column_integer(query, 13)},
    };
}

static bool is_ripe(const round_t *round) {
    return clock_now_ms() >= round->until_ms || arena_bytes(&round->crop->arena) >= CROP_MB * MIB;
}

// Moves `*mark` toward `end`, by at least one entry. No query is open while the fleet is asked.
static status_t go_through(round_t *round, const char *sql, uint64_t *mark, uint64_t end,
                           status_t (*take)(round_t *, const entry_t *, err_t *), err_t *err) {
    while (*mark < end) {
        arena_release(&round->arena);
        entry_t *entries = arena_new(&round->arena, STRETCH_ROWS, sizeof *entries);
        size_t count = 0;
        uint64_t last = end - *mark < STRETCH_ROWS ? end : *mark + STRETCH_ROWS;
        sqlite3_stmt *query = reader_query(round->log, sql, *mark, last);
        while (reader_next(round->log, query)) {
            entries[count++] = read_entry(query, &round->arena);
        }
        TRY(reader_check(round->log, err));
        for (size_t i = 0; i < count; i++) {
            TRY(take(round, &entries[i], err));
            if (is_ripe(round)) {
                return OPTFLEET_OK;
            }
        }
        *mark = last;
    }
    return OPTFLEET_OK;
}

static status_t run(round_t *round, mark_t end, err_t *err) {
    const harvest_t *harvest = round->harvest;
    mark_t *mark = &round->crop->mark;
    for (size_t i = 0; i < harvest->wish->count; i++) {
        value_t name = cell_text(slice_of(harvest->wish->spaces[i].name.text));
        crop_add(round->crop, CROP_SPACE, &name, 1, 0);
    }
    mark->episode = harvest->gym ? mark->episode : end.episode;
    TRY(go_through(round,
                   "SELECT id, program, id, first_step, 0, 0, 0, '', '', 0, 0, 0, 0, 0 "
                   "FROM Episodes WHERE id > ? AND id <= ? AND parent_number IS NULL ORDER BY id",
                   &mark->episode, end.episode, take_start, err));
    TRY(go_through(
        round,
        "SELECT s.id, e.program, s.episode, s.step, s.state, s.next_state, "
        "s.instructions, a.name, a.pipeline, s.outcome, s.terminated OR s.truncated, "
        "p.state, s.vector, s.next_vector FROM Steps s "
        "CROSS JOIN Episodes e ON e.id = s.episode CROSS JOIN Actions a ON a.id = s.action "
        "CROSS JOIN Programs p ON p.id = e.program WHERE s.id > ? AND s.id <= ? "
        "ORDER BY s.id",
        &mark->cursor, end.cursor, take_step, err));
    while (round->ended < round->begun) {
        TRY(end_errand(round, err));
    }
    return reader_check(harvest->target, err);
}

status_t harvest_next(harvest_t *harvest, mark_t from, mark_t end, crop_t *crop, err_t *err) {
    if (harvest->wish->compilergym && !harvest->gym) {
        harvest->gym = gym_new(harvest->replay);
    }
    *crop = (crop_t){.mark = from};
    round_t *round = memory_new(1, sizeof *round);
    round->harvest = harvest;
    round->log = harvest->replay->reader;
    round->crop = crop;
    round->handled = table_new(TABLE_UNLIMITED, NULL);
    round->until_ms = clock_now_ms() + CROP_MS;
    status_t status = run(round, end, err);
    for (size_t i = 0; i < IN_FLIGHT; i++) {
        question_release(&round->errands[i].question);
    }
    table_destroy(&round->handled);
    arena_release(&round->arena);
    free(round);
    if (status != OPTFLEET_OK) {
        crop_release(crop);
    }
    return status;
}

void harvest_release(harvest_t *harvest) {
    gym_destroy(&harvest->gym);
}
