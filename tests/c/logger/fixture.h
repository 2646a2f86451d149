// What the logger's tests share: a scratch folder, a sink over a real file, and made-up rows.
#ifndef TESTS_C_LOGGER_FIXTURE_H
#define TESTS_C_LOGGER_FIXTURE_H

#include "logger/sink.h"
#include "tests/c/check.h"

enum { EPISODE_ROWS = 10, MAX_ANSWERS = 8 };

typedef struct {
    char name[WIRE_MAX_NAME_BYTES + 1];
    uint64_t next;
    char message[sizeof(err_t)];
} answer_t;

typedef struct {
    char *folder;
    char *path; // of run.db, in the folder
    bool as_on_network;
    database_t *database;
    sink_t *sink;
    answer_t answers[MAX_ANSWERS];
    size_t answer_count;
    arena_t arena;
} fixture_t;

// Makes the folder, but no file.
fixture_t *fixture_new(void);
void fixture_destroy(fixture_t **fixture);

void fixture_open(fixture_t *fixture);
void fixture_close(fixture_t *fixture);

// Rows [first, first + count) of a client, which depend only on their numbers. Row n is step
// n % EPISODE_ROWS of episode 1 + n / EPISODE_ROWS, with the reward n.
message_t fixture_rows(fixture_t *fixture, const char *client, uint64_t first, size_t count);

// Ends the group, and leaves only its answers in the fixture.
void fixture_commit(fixture_t *fixture);

// A group of one message.
const answer_t *fixture_send(fixture_t *fixture, message_t log);

// Runs SQL on a connection of its own. Columns are joined by '|' and rows by ';'.
const char *fixture_query(fixture_t *fixture, const char *sql);

// Checks that the log is sound, and has exactly a client's rows [0, count), in order.
void fixture_check_rows(fixture_t *fixture, const char *client, size_t count);

// The names in the folder, sorted and joined by spaces.
const char *fixture_files(fixture_t *fixture);

#define CHECK_TEXT(actual, expected) check_text((actual), (expected), __FILE__, __LINE__)
void check_text(const char *actual, const char *expected, const char *file, int line);

#endif
