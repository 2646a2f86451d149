#include "logger/writer.h"

#include "common/base/table.h"
#include "logger/statement.h"

#define ID_CACHE_BYTES (16 * MIB)

typedef enum {
    FIND_NEXT,
    SAVE_CLIENT,
    FIND_CLIENT,
    FIND_PROGRAM,
    ADD_PROGRAM,
    FIND_ACTION,
    ADD_ACTION,
    FIND_EPISODE,
    ADD_EPISODE,
    ADD_STEP,
    QUERY_COUNT,
} query_t;

static const char *const QUERIES[QUERY_COUNT] = {
    [FIND_NEXT] = "SELECT next FROM Clients WHERE name = ?",
    [SAVE_CLIENT] = "INSERT INTO Clients (name, fingerprint, next) VALUES (?1, ?2, ?3) "
                    "ON CONFLICT (name) DO UPDATE SET next = ?3, "
                    "fingerprint = coalesce(nullif(fingerprint, ''), ?2)",
    [FIND_CLIENT] = "SELECT id FROM Clients WHERE name = ?",
    [FIND_PROGRAM] = "SELECT id FROM Programs WHERE uri = ? AND state = ?",
    [ADD_PROGRAM] = "INSERT INTO Programs (uri, state, instructions) VALUES (?, ?, ?)",
    [FIND_ACTION] = "SELECT id FROM Actions WHERE name = ? AND pipeline = ? AND number = ?",
    [ADD_ACTION] = "INSERT INTO Actions (name, pipeline, number) VALUES (?, ?, ?)",
    [FIND_EPISODE] = "SELECT id FROM Episodes WHERE client = ? AND number = ?",
    [ADD_EPISODE] = "INSERT INTO Episodes (client, number, program, reward_space, parent_number, "
                    "first_step) VALUES (?, ?, ?, ?, nullif(?, 0), ?)",
    [ADD_STEP] = "INSERT INTO Steps (sequence, episode, step, state, action, next_state, "
                 "instructions, terminated, truncated, outcome, message, reward) "
                 "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
};

struct writer {
    database_t *database;
    sqlite3_stmt *statements[QUERY_COUNT];
    table_t *ids; // of rows, by the query that finds them and its parameters
    buffer_t key;
};

status_t writer_new(database_t *database, writer_t **writer, err_t *err) {
    writer_t *made = memory_new(1, sizeof *made);
    made->database = database;
    made->ids = table_new(ID_CACHE_BYTES, free);
    for (size_t i = 0; i < QUERY_COUNT; i++) {
        status_t status = statement_prepare(database, QUERIES[i], &made->statements[i], err);
        if (status != OPTFLEET_OK) {
            writer_destroy(&made);
            return status;
        }
    }
    *writer = made;
    return OPTFLEET_OK;
}

void writer_destroy(writer_t **writer) {
    writer_t *destroyed = *writer;
    *writer = NULL;
    if (!destroyed) {
        return;
    }
    for (size_t i = 0; i < QUERY_COUNT; i++) {
        sqlite3_finalize(destroyed->statements[i]);
    }
    table_destroy(&destroyed->ids);
    buffer_release(&destroyed->key);
    free(destroyed);
}

void writer_forget(writer_t *writer) {
    table_clear(writer->ids);
}

// Takes as many of `cells` as the query has parameters.
static status_t run(writer_t *writer, query_t query, const value_t *cells, uint64_t *result,
                    err_t *err) {
    sqlite3_stmt *statement = writer->statements[query];
    size_t count = (size_t)sqlite3_bind_parameter_count(statement);
    return statement_run(writer->database, statement, cells, count, result, err);
}

static slice_t make_key(writer_t *writer, query_t find, const value_t *cells) {
    writer->key.size = 0;
    buffer_append(&writer->key, &find, sizeof find);
    for (int i = 0; i < sqlite3_bind_parameter_count(writer->statements[find]); i++) {
        const value_t *cell = &cells[i];
        int64_t head = cell->kind == VALUE_INTEGER ? cell->integer : (int64_t)cell->data.size;
        buffer_append(&writer->key, &head, sizeof head);
        if (cell->data.size > 0) {
            buffer_append(&writer->key, cell->data.data, cell->data.size);
        }
    }
    return buffer_slice(&writer->key);
}

// Leaves `*id` at 0 if there is no such row.
static status_t find_id(writer_t *writer, query_t find, const value_t *cells, uint64_t *id,
                        err_t *err) {
    slice_t key = make_key(writer, find, cells);
    uint64_t *known = table_get(writer->ids, key);
    *id = known ? *known : 0;
    if (known) {
        return OPTFLEET_OK;
    }
    TRY(run(writer, find, cells, id, err));
    if (*id) {
        known = memory_new(1, sizeof *known);
        *known = *id;
        table_put(writer->ids, key, known, sizeof *known);
    }
    return OPTFLEET_OK;
}

// `find` takes the first of the cells that `add` does.
static status_t find_or_add(writer_t *writer, query_t find, query_t add, const value_t *cells,
                            uint64_t *id, err_t *err) {
    TRY(find_id(writer, find, cells, id, err));
    if (!*id) {
        TRY(run(writer, add, cells, NULL, err));
        *id = (uint64_t)sqlite3_last_insert_rowid(writer->database->handle);
    }
    return OPTFLEET_OK;
}

status_t writer_read_next(writer_t *writer, slice_t client_name, uint64_t *next, err_t *err) {
    value_t name = cell_text(client_name);
    *next = 0;
    return run(writer, FIND_NEXT, &name, next, err);
}

static status_t add_episode(writer_t *writer, uint64_t client, const episode_t *episode,
                            err_t *err) {
    uint64_t id = 0;
    const value_t program[] = {cell_text(episode->benchmark), cell_digest(&episode->start),
                               cell_integer(episode->instructions)};
    TRY(find_or_add(writer, FIND_PROGRAM, ADD_PROGRAM, program, &id, err));
    const value_t cells[] = {
        cell_integer(client),
        cell_integer(episode->number),
        cell_integer(id),
        cell_text_or_null(episode->reward_space),
        cell_integer(episode->parent),
        cell_integer(episode->first_step),
    };
    return find_or_add(writer, FIND_EPISODE, ADD_EPISODE, cells, &id, err);
}

// The decoder gives an unknown name the next free code, which a later release will use.
static value_t cell_outcome(outcome_t outcome) {
    return (value_t){.kind = VALUE_INTEGER,
                     .integer = OUTCOME_NAMES[outcome] ? (int)outcome : SCHEMA_UNKNOWN_OUTCOME};
}

static status_t add_step(writer_t *writer, uint64_t client, uint64_t sequence, const row_t *row,
                         err_t *err) {
    uint64_t episode_id = 0;
    uint64_t action_id = 0;
    const value_t episode[] = {cell_integer(client), cell_integer(row->episode)};
    const value_t action[] = {cell_text(row->action), cell_text(row->pipeline),
                              cell_integer(row->action_number)};
    TRY(find_id(writer, FIND_EPISODE, episode, &episode_id, err));
    TRY(find_or_add(writer, FIND_ACTION, ADD_ACTION, action, &action_id, err));
    const value_t cells[] = {
        cell_integer(sequence),          cell_integer(episode_id),
        cell_integer(row->step),         cell_digest(&row->state),
        cell_integer(action_id),         cell_digest(&row->next_state),
        cell_integer(row->instructions), cell_integer(row->terminated),
        cell_integer(row->truncated),    cell_outcome(row->outcome),
        cell_text_or_null(row->message),
    };
    sqlite3_stmt *statement = writer->statements[ADD_STEP];
    sqlite3_bind_double(statement, COUNT_OF(cells) + 1, row->reward); // NaN binds as NULL
    return statement_run(writer->database, statement, cells, COUNT_OF(cells), NULL, err);
}

status_t writer_append(writer_t *writer, const message_t *log, uint64_t next, err_t *err) {
    uint64_t end = log->first + log->rows.count;
    uint64_t client = 0;
    const value_t cells[] = {cell_text(log->name), cell_text(log->fingerprint), cell_integer(end)};
    TRY(run(writer, SAVE_CLIENT, cells, NULL, err));
    TRY(find_id(writer, FIND_CLIENT, cells, &client, err));
    for (size_t i = 0; i < log->episodes.count; i++) {
        TRY(add_episode(writer, client, &log->episodes.at[i], err));
    }
    for (uint64_t sequence = next; sequence < end; sequence++) {
        TRY(add_step(writer, client, sequence, &log->rows.at[sequence - log->first], err));
    }
    return OPTFLEET_OK;
}
