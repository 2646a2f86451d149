// A log opened for reading.
//
// A failure sticks: later queries give no rows, and reader_check() tells the cause. A query that is
// open keeps a live log's WAL from being reused, so finish each before waiting for anything.
#ifndef LOG_READER_H
#define LOG_READER_H

#include "common/base/digest.h"
#include "common/base/table.h"

#include <sqlite3.h>

typedef struct {
    sqlite3 *handle;
    char *path;
    bool has_steps;  // it is an optfleet log
    bool has_states; // it has CompilerGym's tables
    bool is_frozen;  // read as immutable, so it sees no later row
    table_t *statements;
    err_t fault;
} reader_t;

// A file that is neither a log nor CompilerGym's, or is of a newer schema, is refused untouched.
status_t reader_open(const char *path, reader_t **reader, err_t *err);

// For the process that writes the log, which must not open and close the file by itself.
status_t reader_open_own(const char *path, reader_t **reader, err_t *err);

// A reader of a connection that it then owns. `path` is for messages.
reader_t *reader_adopt(sqlite3 *handle, const char *path);

void reader_close(reader_t **reader);

// Fails for a file that CompilerGym wrote, which has no transitions.
status_t reader_need_steps(const reader_t *reader, err_t *err);

// Starts a query, with as many of the integers as it has parameters. It is prepared once and kept,
// so the same text cannot be in use twice at a time. Null after a failure.
sqlite3_stmt *reader_query(reader_t *reader, const char *sql, uint64_t first, uint64_t second);

// Moves to the next row. A caller that stops early calls sqlite3_reset().
bool reader_next(reader_t *reader, sqlite3_stmt *query);

// The first column of the first row, or 0.
uint64_t reader_integer(reader_t *reader, const char *sql, uint64_t first, uint64_t second);

status_t reader_check(const reader_t *reader, err_t *err);

static inline uint64_t column_integer(sqlite3_stmt *query, int column) {
    return (uint64_t)sqlite3_column_int64(query, column);
}

// Never null.
const char *column_text(sqlite3_stmt *query, int column);
slice_t column_bytes(sqlite3_stmt *query, int column);

// All zeroes unless the column holds one.
digest_t column_digest(sqlite3_stmt *query, int column);

#endif
