#include "tests/c/logger/fixture.h"

#include "common/env/catalog.h"
#include "common/os/file.h"

#include <dirent.h>
#include <inttypes.h>

void check_text(const char *actual, const char *expected, const char *file, int line) {
    if (strcmp(actual, expected) != 0) {
        check_fail(file, line, "got '%s', not '%s'", actual, expected);
    }
}

fixture_t *fixture_new(void) {
    fixture_t *fixture = memory_new(1, sizeof *fixture);
    fixture->folder = text_format("/tmp/optfleet-log-XXXXXX");
    CHECK(mkdtemp(fixture->folder));
    fixture->path = text_format("%s/run.db", fixture->folder);
    return fixture;
}

void fixture_destroy(fixture_t **fixture) {
    fixture_close(*fixture);
    file_remove_folder((*fixture)->folder);
    arena_release(&(*fixture)->arena);
    free((*fixture)->folder);
    free((*fixture)->path);
    free(*fixture);
    *fixture = NULL;
}

static void keep_answer(void *context, const message_t *logged) {
    fixture_t *fixture = context;
    CHECK(logged->type == MESSAGE_LOGGED && fixture->answer_count < MAX_ANSWERS);
    answer_t *answer = &fixture->answers[fixture->answer_count++];
    answer->next = logged->next;
    text_print(answer->name, sizeof answer->name, "%.*s", SLICE_ARGS(logged->name));
    text_print(answer->message, sizeof answer->message, "%.*s", SLICE_ARGS(logged->message));
}

void fixture_open(fixture_t *fixture) {
    err_t err;
    database_options_t options = {.path = fixture->path, .as_on_network = fixture->as_on_network};
    CHECK_OK(database_open(&options, &fixture->database, &err), err);
    sink_outlet_t outlet = {keep_answer, fixture};
    CHECK_OK(sink_new(fixture->database, outlet, &fixture->sink, &err), err);
}

void fixture_close(fixture_t *fixture) {
    sink_destroy(&fixture->sink);
    database_close(&fixture->database);
}

static row_t make_row(uint64_t number) {
    uint64_t following = number + 1;
    size_t action = number % CATALOG_SIZE;
    return (row_t){
        .episode = 1 + number / EPISODE_ROWS,
        .step = number % EPISODE_ROWS,
        .state = digest_of((slice_t){(const char *)&number, sizeof number}),
        .action = slice_of(CATALOG[action].flag),
        .pipeline = slice_of(CATALOG[action].pipeline),
        .action_number = action + 1,
        .next_state = digest_of((slice_t){(const char *)&following, sizeof following}),
        .instructions = 900,
        .reward = (double)number,
    };
}

message_t fixture_rows(fixture_t *fixture, const char *client, uint64_t first, size_t count) {
    message_t log = {
        .type = MESSAGE_LOG,
        .name = slice_of(client),
        .fingerprint = slice_of("a fingerprint"),
        .first = first,
        .episodes = {arena_new(&fixture->arena, count + 1, sizeof(episode_t)), 0},
        .rows = {arena_new(&fixture->arena, count + 1, sizeof(row_t)), count},
    };
    for (size_t i = 0; i < count; i++) {
        log.rows.at[i] = make_row(first + i);
        if (i == 0 || log.rows.at[i].step == 0) {
            log.episodes.at[log.episodes.count++] = (episode_t){
                .number = log.rows.at[i].episode,
                .benchmark = slice_of("builtin-v0/sort"),
                .start = digest_of(slice_of("start")),
                .instructions = 1000,
                .reward_space = slice_of("IrInstructionCount"),
            };
        }
    }
    return log;
}

void fixture_commit(fixture_t *fixture) {
    fixture->answer_count = 0;
    sink_commit(fixture->sink);
}

const answer_t *fixture_send(fixture_t *fixture, message_t log) {
    sink_add(fixture->sink, &log);
    fixture_commit(fixture);
    CHECK_EQUAL(fixture->answer_count, 1);
    return &fixture->answers[0];
}

static const char *keep_text(fixture_t *fixture, buffer_t *text) {
    const char *kept = arena_copy(&fixture->arena, buffer_slice(text)).data;
    buffer_release(text);
    return kept;
}

static int append_row(void *context, int count, char **cells, char **names) {
    (void)names;
    buffer_t *text = context;
    for (int i = 0; i < count; i++) {
        buffer_append_text(text, i > 0 ? "|" : text->size > 0 ? ";" : "");
        buffer_append_text(text, cells[i] ? cells[i] : "NULL");
    }
    return 0;
}

const char *fixture_query(fixture_t *fixture, const char *sql) {
    sqlite3 *handle = NULL;
    buffer_t text = {0};
    CHECK(sqlite3_open(fixture->path, &handle) == SQLITE_OK);
    sqlite3_busy_timeout(handle, 10000);
    if (sqlite3_exec(handle, sql, append_row, &text, NULL) != SQLITE_OK) {
        check_fail(__FILE__, __LINE__, "%s: %s", sql, sqlite3_errmsg(handle));
    }
    sqlite3_close(handle);
    return keep_text(fixture, &text);
}

void fixture_check_rows(fixture_t *fixture, const char *client, size_t count) {
    buffer_t expected = {0};
    char text[256];
    for (uint64_t i = 0; i < count; i++) {
        row_t row = make_row(i);
        text_print(text, sizeof text, "%s%s-%" PRIu64 "|%" PRIu64 "|%s|%s|%" PRIu64 ".0",
                   i > 0 ? ";" : "", client, row.episode, row.step, digest_hex(&row.state).text,
                   row.action.data, i);
        buffer_append_text(&expected, text);
    }
    text_print(text, sizeof text,
               "SELECT episode_id, step, state_id, action, reward FROM Transitions "
               "WHERE episode_id LIKE '%s-%%' ORDER BY cursor",
               client);
    CHECK_TEXT(fixture_query(fixture, text), buffer_slice(&expected).data);
    CHECK_TEXT(fixture_query(fixture, "PRAGMA integrity_check; PRAGMA foreign_key_check"), "ok");
    buffer_release(&expected);
}

const char *fixture_files(fixture_t *fixture) {
    struct dirent **entries = NULL;
    buffer_t text = {0};
    int count = scandir(fixture->folder, &entries, NULL, alphasort);
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.') {
            buffer_append_text(&text, text.size > 0 ? " " : "");
            buffer_append_text(&text, entries[i]->d_name);
        }
        free(entries[i]);
    }
    free(entries);
    return keep_text(fixture, &text);
}
