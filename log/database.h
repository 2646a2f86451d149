// A log file opened for writing: created or brought up to date, with this process its one writer.
#ifndef LOG_DATABASE_H
#define LOG_DATABASE_H

#include "common/base/memory.h"
#include "log/schema.h"

typedef struct {
    const char *path;       // text, never a URI or ":memory:"
    const schema_t *schema; // null: SCHEMA_OF_LOG
    int64_t wait_ms;        // for a lock that another process holds
    bool as_on_network;     // avoid WAL, whatever the file system
} database_options_t;

typedef struct {
    sqlite3 *handle;
    char *path;
    int lock_fd;
    bool on_network; // and so with a rollback journal
} database_t;

// Creates the folders above the file. A file that CompilerGym wrote gains a log's tables. Any other
// that is not a log, is of a newer schema or has another writer is refused and left as it was. A
// process opens a given file once at a time: closing any descriptor of a file drops all of that
// process's POSIX locks on it.
status_t database_open(const database_options_t *options, database_t **database, err_t *err);

// Opens a file that no other process knows yet, without a lock, tables or any care for a crash. An
// empty `name` is a temporary file. The caller closes `database->handle`, even on failure.
status_t database_open_scratch(database_t *database, const char *name, err_t *err);

// Rolls back what is open, and folds the WAL into the file as far as readers allow.
void database_close(database_t **database);

// Turns the result code of the last call into a status, and a line with the cause and the cure.
status_t database_check(const database_t *database, int code, err_t *err);

status_t database_run(database_t *database, const char *sql, err_t *err);

// A transaction takes the write lock at once.
status_t database_begin(database_t *database, err_t *err);
status_t database_commit(database_t *database, err_t *err);

// Fails if the file was deleted or renamed, after which a commit would be lost.
status_t database_check_in_place(const database_t *database, err_t *err);

// Does nothing outside a transaction, which is where SQLite leaves some failures.
void database_roll_back(database_t *database);

#endif
