#include "log/writer.h"

#include "common/base/table.h"
#include "common/os/clock.h"
#include "log/statement.h"
#include "log/vector_index.h"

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
    NAME_REWARD,
    FIND_FILE,
    ADD_FILE,
    FIND_SOURCES,
    ADD_SOURCE,
    FIND_ENVIRONMENT,
    ADD_ENVIRONMENT,
    FIND_SPACE,
    ADD_SPACE,
    ADD_PREFIX,
    ADD_NOTE,
    ADD_VECTOR,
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
                    "first_step, parent_steps, environment, time, after_cursor) "
                    "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ? / 1e3, "
                    "(SELECT coalesce(max(id), 0) FROM Steps))",
    [NAME_REWARD] =
        "UPDATE Episodes SET reward_space = ?2 WHERE id = ?1 AND reward_space IS NOT ?2",
    [FIND_FILE] = "SELECT id FROM Files WHERE digest = ?",
    [ADD_FILE] = "INSERT INTO Files (digest, data) VALUES (?, ?)",
    [FIND_SOURCES] = "SELECT program FROM Sources WHERE program = ? LIMIT 1",
    [ADD_SOURCE] = "INSERT INTO Sources (program, position, name, file) VALUES (?, ?, ?, ?)",
    [FIND_ENVIRONMENT] = "SELECT id FROM Environments WHERE digest = ?",
    [ADD_ENVIRONMENT] = "INSERT INTO Environments (digest, settings) VALUES (?, ?)",
    [FIND_SPACE] = "SELECT id FROM Spaces WHERE name = ?",
    [ADD_SPACE] = "INSERT INTO Spaces (name) VALUES (?)",
    [ADD_PREFIX] = "INSERT INTO Prefixes (episode, position, action, next_state, instructions) "
                   "VALUES (?, ?, ?, ?, ?)",
    [ADD_NOTE] = "INSERT OR REPLACE INTO Notes (episode, step, name, value) "
                 "VALUES (?, ? - 1, ?, coalesce(?, ?))",
    [ADD_VECTOR] = "INSERT INTO Vectors (state, space, data) VALUES (?, ?, ?)",
    [ADD_STEP] = "INSERT INTO Steps (sequence, episode, step, state, action, next_state, "
                 "instructions, terminated, truncated, outcome, message, vector, next_vector, "
                 "reward) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
};

struct writer {
    database_t *database;
    sqlite3_stmt *statements[QUERY_COUNT];
    table_t *ids; // of rows, by the query that finds them and its parameters
    buffer_t key;
    vector_index_t index;
};

// An episode of the message in hand.
typedef struct {
    uint64_t number;
    uint64_t id;
    uint64_t space; // of its vectors, or 0
    const episode_t *episode;
} declared_t;

typedef ARRAY_OF(declared_t) declared_list_t; // by number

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
    vector_index_release(&destroyed->index);
    free(destroyed);
}

void writer_forget(writer_t *writer) {
    table_clear(writer->ids);
    vector_index_release(&writer->index);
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

static status_t find_action(writer_t *writer, slice_t name, slice_t pipeline, uint64_t number,
                            uint64_t *id, err_t *err) {
    const value_t cells[] = {cell_text(name), cell_text(pipeline), cell_integer(number)};
    return find_or_add(writer, FIND_ACTION, ADD_ACTION, cells, id, err);
}

static status_t add_sources(writer_t *writer, const listing_t *listing, uint64_t program,
                            err_t *err) {
    for (size_t i = 0; i < listing->files.count; i++) {
        const blob_t *file = &listing->files.at[i];
        digest_t digest = digest_of(cell_bytes(file->data).data);
        uint64_t id = 0;
        const value_t content[] = {cell_digest(&digest), cell_bytes(file->data)};
        TRY(find_or_add(writer, FIND_FILE, ADD_FILE, content, &id, err));
        const value_t cells[] = {cell_integer(program), cell_integer(i), cell_text(file->name),
                                 cell_integer(id)};
        TRY(run(writer, ADD_SOURCE, cells, NULL, err));
    }
    return OPTFLEET_OK;
}

// Finds an episode's environment and its program's files, in the log or else in the message. Leaves
// `*environment` at 0 unless it finds both.
static status_t find_dependencies(writer_t *writer, const message_t *log, const episode_t *episode,
                                  uint64_t program, uint64_t *environment, err_t *err) {
    uint64_t has_files = 0;
    value_t key = cell_integer(program);
    TRY(find_id(writer, FIND_SOURCES, &key, &has_files, err));
    for (size_t i = 0; i < log->programs.count && !has_files; i++) {
        const listing_t *listing = &log->programs.at[i];
        if (slice_equal(listing->benchmark, episode->benchmark) &&
            digest_equal(&listing->start, &episode->start)) {
            TRY(add_sources(writer, listing, program, err));
            has_files = listing->files.count;
        }
    }
    key = cell_digest(&episode->environment);
    TRY(find_id(writer, FIND_ENVIRONMENT, &key, environment, err));
    for (size_t i = 0; i < log->environments.count && !*environment; i++) {
        const blob_t *settings = &log->environments.at[i];
        if (digest_equal(&settings->id, &episode->environment)) {
            const value_t cells[] = {key, cell_text(settings->data)};
            TRY(find_or_add(writer, FIND_ENVIRONMENT, ADD_ENVIRONMENT, cells, environment, err));
        }
    }
    *environment = has_files ? *environment : 0;
    return OPTFLEET_OK;
}

static status_t add_prefix(writer_t *writer, const episode_t *episode, uint64_t id, err_t *err) {
    for (size_t i = 0; i < episode->prefix.count; i++) {
        const move_t *move = &episode->prefix.at[i];
        uint64_t action = 0;
        TRY(find_action(writer, move->action, move->pipeline, move->action_number, &action, err));
        const value_t cells[] = {cell_integer(id), cell_integer(i), cell_integer(action),
                                 cell_digest(&move->state), cell_integer(move->instructions)};
        TRY(run(writer, ADD_PREFIX, cells, NULL, err));
    }
    return OPTFLEET_OK;
}

// Leaves `declared->id` at 0 if the log lacks the episode's papers.
static status_t add_episode(writer_t *writer, const message_t *log, uint64_t client,
                            declared_t *declared, err_t *err) {
    const episode_t *episode = declared->episode;
    uint64_t program = 0;
    uint64_t environment = 0;
    const value_t start[] = {cell_text(episode->benchmark), cell_digest(&episode->start),
                             cell_integer(episode->instructions)};
    TRY(find_or_add(writer, FIND_PROGRAM, ADD_PROGRAM, start, &program, err));
    if (digest_is_set(&episode->environment)) {
        TRY(find_dependencies(writer, log, episode, program, &environment, err));
        if (!environment) {
            return OPTFLEET_OK;
        }
    }
    // A client that does not say how much of the parent it continues means all up to here.
    bool says = episode->parent_steps || !episode->parent;
    const value_t cells[] = {
        cell_integer(client),
        cell_integer(episode->number),
        cell_integer(program),
        cell_text_or_null(episode->reward_space),
        cell_id(episode->parent),
        cell_integer(episode->first_step),
        cell_integer(says ? episode->parent_steps : episode->first_step),
        cell_id(environment),
        cell_integer((uint64_t)clock_read_ns(CLOCK_REALTIME) / 1000000),
    };
    TRY(run(writer, ADD_EPISODE, cells, NULL, err));
    declared->id = (uint64_t)sqlite3_last_insert_rowid(writer->database->handle);

    return add_prefix(writer, episode, declared->id, err);
}

static status_t declare(writer_t *writer, const message_t *log, uint64_t client,
                        declared_t *declared, err_t *err) {
    const episode_t *episode = declared->episode;
    if (episode->vector_space.size > 0) {
        value_t name = cell_text(episode->vector_space);
        TRY(find_or_add(writer, FIND_SPACE, ADD_SPACE, &name, &declared->space, err));
    }
    const value_t key[] = {cell_integer(client), cell_integer(episode->number)};
    TRY(find_id(writer, FIND_EPISODE, key, &declared->id, err));
    return declared->id ? OPTFLEET_OK : add_episode(writer, log, client, declared, err);
}

// The decoder gives an unknown name the next free code, which a later release will use.
static value_t cell_outcome(outcome_t outcome) {
    return (value_t){.kind = VALUE_INTEGER,
                     .integer = OUTCOME_NAMES[outcome] ? (int)outcome : SCHEMA_UNKNOWN_OUTCOME};
}

// Leaves `*id` at 0 if neither the log nor the row has the vector.
static status_t find_vector(writer_t *writer, const digest_t *state, uint64_t space, slice_t vector,
                            uint64_t *id, err_t *err) {
    if (!space) {
        return OPTFLEET_OK;
    }
    TRY(vector_index_load(&writer->index, writer->database, err));
    *id = vector_index_get(&writer->index, state, space);
    if (!*id && vector.size > 0) {
        const value_t cells[] = {cell_digest(state), cell_integer(space), cell_bytes(vector)};
        TRY(run(writer, ADD_VECTOR, cells, NULL, err));
        *id = (uint64_t)sqlite3_last_insert_rowid(writer->database->handle);
        vector_index_put(&writer->index, state, space, *id);
    }
    return OPTFLEET_OK;
}

static status_t add_step(writer_t *writer, declared_t *declared, uint64_t sequence,
                         const row_t *row, err_t *err) {
    uint64_t action = 0;
    uint64_t vector = 0;
    uint64_t next_vector = 0;
    // An episode that came before its first step did not yet know whose reward it would have.
    if (row->step == declared->episode->first_step) {
        const value_t cells[] = {cell_integer(declared->id),
                                 cell_text_or_null(declared->episode->reward_space)};
        TRY(run(writer, NAME_REWARD, cells, NULL, err));
    }
    TRY(find_action(writer, row->action, row->pipeline, row->action_number, &action, err));
    TRY(find_vector(writer, &row->state, declared->space, row->vector, &vector, err));
    TRY(find_vector(writer, &row->next_state, declared->space, row->next_vector, &next_vector,
                    err));
    const value_t cells[] = {
        cell_integer(sequence),
        cell_integer(declared->id),
        cell_integer(row->step),
        cell_digest(&row->state),
        cell_integer(action),
        cell_digest(&row->next_state),
        cell_integer(row->instructions),
        cell_integer(row->terminated),
        cell_integer(row->truncated),
        cell_outcome(row->outcome),
        cell_text_or_null(row->message),
        cell_id(vector),
        cell_id(next_vector),
    };
    sqlite3_stmt *statement = writer->statements[ADD_STEP];
    sqlite3_bind_double(statement, COUNT_OF(cells) + 1, row->reward); // NaN binds as NULL
    return statement_run(writer->database, statement, cells, COUNT_OF(cells), NULL, err);
}

static status_t add_note(writer_t *writer, uint64_t episode, const note_t *note, err_t *err) {
    const value_t cells[] = {cell_integer(episode), cell_integer(note->step_number),
                             cell_text(note->name), note->value};
    sqlite3_stmt *statement = writer->statements[ADD_NOTE];
    sqlite3_bind_double(statement, COUNT_OF(cells) + 1, note->real);
    return statement_run(writer->database, statement, cells, COUNT_OF(cells), NULL, err);
}

static int compare_declared(const void *a, const void *b) {
    const declared_t *left = a;
    const declared_t *right = b;
    if (left->number != right->number) {
        return left->number > right->number ? 1 : -1;
    }
    return (left->episode > right->episode) - (left->episode < right->episode);
}

// The last declaration of that number.
static declared_t *find_declared(declared_list_t list, uint64_t number) {
    size_t low = 0;
    for (size_t high = list.count; high - low > 1;) {
        size_t middle = low + (high - low) / 2;
        *(list.at[middle].number <= number ? &low : &high) = middle;
    }
    return &list.at[low];
}

static status_t append(writer_t *writer, const message_t *log, declared_list_t list, uint64_t next,
                       bool *lacks, err_t *err) {
    uint64_t client = 0;
    const value_t cells[] = {cell_text(log->name), cell_text(log->fingerprint), cell_integer(next)};
    TRY(find_id(writer, FIND_CLIENT, cells, &client, err));
    if (!client) {
        TRY(find_or_add(writer, FIND_CLIENT, SAVE_CLIENT, cells, &client, err));
    }
    for (size_t i = 0; i < list.count; i++) {
        TRY(declare(writer, log, client, &list.at[i], err));
        *lacks = !list.at[i].id;
        if (*lacks) {
            return OPTFLEET_OK;
        }
    }
    for (size_t i = next - log->first; i < log->rows.count; i++) {
        const row_t *row = &log->rows.at[i];
        TRY(add_step(writer, find_declared(list, row->episode), log->first + i, row, err));
    }
    for (size_t i = 0; i < log->notes.count; i++) {
        const note_t *note = &log->notes.at[i];
        TRY(add_note(writer, find_declared(list, note->episode)->id, note, err));
    }
    return OPTFLEET_OK;
}

status_t writer_append(writer_t *writer, const message_t *log, uint64_t next, uint64_t end,
                       bool *lacks, err_t *err) {
    declared_list_t list = {memory_new(log->episodes.count + 1, sizeof *list.at),
                            log->episodes.count};
    for (size_t i = 0; i < list.count; i++) {
        list.at[i] =
            (declared_t){.number = log->episodes.at[i].number, .episode = &log->episodes.at[i]};
    }
    qsort(list.at, list.count, sizeof *list.at, compare_declared);
    status_t status = append(writer, log, list, next, lacks, err);
    free(list.at);
    if (status != OPTFLEET_OK || *lacks) {
        return status;
    }
    const value_t cells[] = {cell_text(log->name), cell_text(log->fingerprint), cell_integer(end)};
    return run(writer, SAVE_CLIENT, cells, NULL, err);
}
