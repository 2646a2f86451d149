#include "logger/record/backfill.h"

#include "common/env/vector.h"
#include "common/os/clock.h"
#include "log/page.h"
#include "log/queries.h"

enum {
    IN_FLIGHT = 16,     // fetches; their answers can be large
    CHUNK_ROWS = 256,   // read at a time
    ROW_BATCH_MS = 250, // a batch is handed over after about this long, or at this size
    ROW_BATCH_MB = 32,
};

// A row of Steps, or the start of an episode.
typedef struct {
    uint64_t id;
    logged_step_t step;
    state_ref_t origin;
    uint64_t vectors[2]; // before and after
} entry_t;

typedef struct {
    fetch_t fetch;
    const recorded_space_t *space; // null for a row of Observations
    slice_t names[COMPILERGYM_SPACE_COUNT];
    slice_t baseline;
} backfill_request_t;

// One call of backfill_next().
typedef struct {
    backfill_t *backfill;
    reader_t *log;
    row_batch_t *batch;
    table_t *handled; // by state and space
    backfill_request_t requests[IN_FLIGHT];
    size_t begun;
    size_t ended;
    int64_t until_ms;
    arena_t arena;
} batch_builder_t;

log_offset_t backfill_end(reader_t *reader) {
    return (log_offset_t){page_end(reader), reader_integer(reader, QUERY_LAST_EPISODE, 0, 0)};
}

sqlite3_stmt *backfill_find(reader_t *reader, const digest_t *state,
                            const recorded_space_t *space) {
    sqlite3_stmt *query = reader_query(reader, QUERY_RECORDED, 0, 0);
    if (query) {
        sqlite3_bind_blob(query, 1, state, DIGEST_BYTES, SQLITE_TRANSIENT);
        sqlite3_bind_text(query, 2, space->name.text, -1, SQLITE_TRANSIENT);
    }
    return query;
}

sqlite3_stmt *backfill_find_vector(reader_t *reader, uint64_t vector,
                                   const recorded_space_t *space) {
    sqlite3_stmt *query = reader_query(reader, QUERY_VECTOR, vector, 0);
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

static bool is_stored(const batch_builder_t *builder, const digest_t *state,
                      const recorded_space_t *space) {
    reader_t *target = builder->backfill->target;
    if (space) {
        return has_row(target, backfill_find(target, state, space)) ||
               (target != builder->log &&
                has_row(builder->log, backfill_find(builder->log, state, space)));
    }
    sqlite3_stmt *query = reader_query(target, QUERY_COMPILERGYM_HAS_STATE, 0, 0);
    if (query) {
        sqlite3_bind_text(query, 1, digest_hex(state).text, -1, SQLITE_TRANSIENT);
    }
    return has_row(target, query);
}

static void add_recorded(row_batch_t *batch, const backfill_request_t *request) {
    const fetch_t *fetch = &request->fetch;
    value_t cells[] = {
        cell_text(slice_of(request->space->name.text)), cell_digest(&fetch->ref.state), {0}, {0}};
    SCOPED_BUFFER compressed = {0};
    slice_t packed = {0};
    const value_t *value = fetch->result ? &fetch->result->values.at[0] : NULL;
    if (!value) {
        cells[3] = cell_text(slice_of(fetch->failure.message));
    } else if (value->kind == VALUE_INTEGER) {
        cells[2] = *value;
    } else if (SPACES[request->space->query.space].shape == SHAPE_VECTOR) {
        cells[2] = cell_bytes(packed = vector_pack(value->data));
    } else {
        zlib_compress(value->data, &compressed);
        cells[2] = cell_bytes(buffer_slice(&compressed));
    }
    row_batch_add(batch, ROW_BATCH_RECORDED, cells, COUNT_OF(cells), 0);
    free((void *)packed.data);
}

static status_t end_request(batch_builder_t *builder, err_t *err) {
    backfill_request_t *request = &builder->requests[builder->ended % IN_FLIGHT];
    fetch_t *fetch = &request->fetch;
    TRY(fetch_wait(fetch, err));
    if (request->space) {
        add_recorded(builder->batch, request);
    } else if (!fetch->result ||
               compilergym_add_observation(&fetch->ref.state, fetch->result->values.at,
                                           builder->batch, &fetch->failure) != OPTFLEET_OK) {
        builder->backfill->missing++;
        builder->backfill->last_failure = fetch->failure;
    }
    fetch_release(fetch);
    builder->ended++;
    return OPTFLEET_OK;
}

static status_t request_value(batch_builder_t *builder, state_ref_t ref,
                              const recorded_space_t *space, err_t *err) {
    uint8_t key[DIGEST_BYTES + 1];
    memcpy(key, ref.state.bytes, DIGEST_BYTES);
    key[DIGEST_BYTES] = space ? (uint8_t)(space - builder->backfill->spec->spaces) : UINT8_MAX;
    if (!digest_is_set(&ref.state) || table_get(builder->handled, TABLE_KEY(key))) {
        return OPTFLEET_OK;
    }
    table_put(builder->handled, TABLE_KEY(key), builder, 0);
    if (is_stored(builder, &ref.state, space)) {
        return OPTFLEET_OK;
    }
    if (builder->begun - builder->ended == IN_FLIGHT) {
        TRY(end_request(builder, err));
    }
    backfill_request_t *request = &builder->requests[builder->begun++ % IN_FLIGHT];
    *request = (backfill_request_t){.fetch.ref = ref, .space = space};
    item_t *item = &request->fetch.call.item;
    item->observe.at = request->names;
    item->observe.count = space ? 1 : COMPILERGYM_SPACE_COUNT;
    for (size_t i = 0; i < item->observe.count; i++) {
        request->names[i] = slice_of(space ? space->wire_name.text : COMPILERGYM_SPACES[i]);
    }
    request->baseline = slice_of(space ? BASELINE_PIPELINES[space->query.baseline] : NULL);
    item->actions.at = &request->baseline;
    item->actions.count = request->baseline.size > 0;
    return fetch_start(builder->backfill->fetcher, &request->fetch, err);
}

static status_t request_spaces(batch_builder_t *builder, const entry_t *entry, state_ref_t ref,
                               uint64_t vector, err_t *err) {
    const backfill_t *backfill = builder->backfill;
    for (size_t i = 0; i < backfill->spec->count; i++) {
        const recorded_space_t *space = &backfill->spec->spaces[i];
        if (!backfill->uses_vectors ||
            !has_row(builder->log, backfill_find_vector(builder->log, vector, space))) {
            TRY(request_value(builder, space->query.baseline ? entry->origin : ref, space, err));
        }
    }
    return OPTFLEET_OK;
}

static status_t take_step(batch_builder_t *builder, const entry_t *entry, err_t *err) {
    state_ref_t before = entry->step.before;
    state_ref_t after = {before.program, before.episode, before.steps + 1, entry->step.after.state};
    TRY(request_spaces(builder, entry, before, entry->vectors[0], err));
    TRY(request_spaces(builder, entry, after, entry->vectors[1], err));
    builder->batch->offset.cursor = entry->id;
    if (!builder->backfill->tables) {
        return OPTFLEET_OK;
    }
    after.state = (digest_t){0};
    TRY(compilergym_add_step(builder->backfill->tables, &entry->step, builder->batch, &after.state,
                             err));
    return request_value(builder, after, NULL, err);
}

// CompilerGym's logger has a row for each reset.
static status_t take_start(batch_builder_t *builder, const entry_t *entry, err_t *err) {
    state_ref_t ref = entry->step.before;
    builder->batch->offset.episode = entry->id;
    TRY(compilergym_add_start(builder->backfill->tables, ref, builder->batch, &ref.state, err));
    return request_value(builder, ref, NULL, err);
}

static entry_t read_entry(sqlite3_stmt *query, arena_t *arena) {
    uint64_t program = column_integer(query, 1);
    return (entry_t){
        .id = column_integer(query, 0),
        .step = {.before = {program, column_integer(query, 2), column_integer(query, 3),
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

static bool is_full(const batch_builder_t *builder) {
    return clock_now_ms() >= builder->until_ms ||
           arena_bytes(&builder->batch->arena) >= ROW_BATCH_MB * MIB;
}

// Moves `*offset` toward `end`, by at least one entry. No query is open while the fleet is asked.
static status_t scan(batch_builder_t *builder, const char *sql, uint64_t *offset, uint64_t end,
                     status_t (*take)(batch_builder_t *, const entry_t *, err_t *), err_t *err) {
    while (*offset < end) {
        arena_release(&builder->arena);
        entry_t *entries = arena_new(&builder->arena, CHUNK_ROWS, sizeof *entries);
        size_t count = 0;
        uint64_t last = end - *offset < CHUNK_ROWS ? end : *offset + CHUNK_ROWS;
        sqlite3_stmt *query = reader_query(builder->log, sql, *offset, last);
        while (reader_next(builder->log, query)) {
            entries[count++] = read_entry(query, &builder->arena);
        }
        TRY(reader_check(builder->log, err));
        for (size_t i = 0; i < count; i++) {
            TRY(take(builder, &entries[i], err));
            if (is_full(builder)) {
                return OPTFLEET_OK;
            }
        }
        *offset = last;
    }
    return OPTFLEET_OK;
}

static status_t run(batch_builder_t *builder, log_offset_t end, err_t *err) {
    const backfill_t *backfill = builder->backfill;
    log_offset_t *offset = &builder->batch->offset;
    for (size_t i = 0; i < backfill->spec->count; i++) {
        value_t name = cell_text(slice_of(backfill->spec->spaces[i].name.text));
        row_batch_add(builder->batch, ROW_BATCH_SPACE, &name, 1, 0);
    }
    offset->episode = backfill->tables ? offset->episode : end.episode;
    TRY(scan(builder, QUERY_STARTS_BETWEEN, &offset->episode, end.episode, take_start, err));
    TRY(scan(builder, QUERY_STEPS_BETWEEN, &offset->cursor, end.cursor, take_step, err));
    while (builder->ended < builder->begun) {
        TRY(end_request(builder, err));
    }
    return reader_check(backfill->target, err);
}

status_t backfill_next(backfill_t *backfill, log_offset_t from, log_offset_t end,
                       row_batch_t *batch, err_t *err) {
    if (backfill->spec->compilergym && !backfill->tables) {
        backfill->tables = compilergym_new(backfill->fetcher);
    }
    *batch = (row_batch_t){.offset = from};
    batch_builder_t *builder = memory_new(1, sizeof *builder);
    builder->backfill = backfill;
    builder->log = backfill->fetcher->reader;
    builder->batch = batch;
    builder->handled = table_new(TABLE_UNLIMITED, NULL);
    builder->until_ms = clock_now_ms() + ROW_BATCH_MS;
    status_t status = run(builder, end, err);
    for (size_t i = 0; i < IN_FLIGHT; i++) {
        fetch_release(&builder->requests[i].fetch);
    }
    table_destroy(&builder->handled);
    arena_release(&builder->arena);
    free(builder);
    if (status != OPTFLEET_OK) {
        row_batch_release(batch);
    }
    return status;
}

void backfill_release(backfill_t *backfill) {
    compilergym_destroy(&backfill->tables);
}
