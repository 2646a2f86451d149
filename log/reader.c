#include "log/reader.h"

#include "common/base/memory.h"
#include "log/identify.h"
#include "log/schema.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { LOCK_WAIT_MS = 10000 };

static void finalize(void *statement) {
    sqlite3_finalize(statement);
}

static void note_fault(reader_t *reader) {
    if (reader->fault.status == OPTFLEET_OK) {
        err_format(&reader->fault, OPTFLEET_SYSTEM, "cannot read the log %s: %s", reader->path,
                   sqlite3_errmsg(reader->handle));
    }
}

reader_t *reader_adopt(sqlite3 *handle, const char *path) {
    reader_t *reader = memory_new(1, sizeof *reader);
    reader->handle = handle;
    reader->path = text_copy(slice_of(path));
    reader->statements = table_new(TABLE_UNLIMITED, finalize);
    return reader;
}

// Even to read, SQLite must make a -wal file, which a read-only folder does not allow. With no
// journal of either kind, the log is whole and no logger has it open.
static void freeze_if_archived(reader_t *reader, const char *wal) {
    int code = sqlite3_exec(reader->handle, "PRAGMA user_version", NULL, NULL, NULL);
    char *journal = text_format("%s-journal", sqlite3_db_filename(reader->handle, "main"));
    reader->is_frozen = (code == SQLITE_CANTOPEN || code == SQLITE_READONLY) &&
                        access(wal, F_OK) != 0 && access(journal, F_OK) != 0;
    free(journal);
    if (reader->is_frozen) {
        SCOPED_TEXT uri = identify_immutable_uri(reader->path);
        sqlite3_close(reader->handle);
        if (sqlite3_open_v2(uri, &reader->handle, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL) !=
            SQLITE_OK) {
            note_fault(reader);
        }
    }
}

// Only a connection that may write removes, on closing, the -wal and -shm files that it made. Those
// that were there before are left as they are.
static status_t connect_to(const char *path, bool may_tidy, reader_t **reader, err_t *err) {
    char *name = identify_plain_name(path);
    sqlite3 *handle = NULL;
    int flags = (may_tidy ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY) | SQLITE_OPEN_NOMUTEX;
    int code = sqlite3_open_v2(name, &handle, flags, NULL);
    free(name);
    reader_t *made = *reader = reader_adopt(handle, path);
    if (code == SQLITE_OK) {
        SCOPED_TEXT wal = text_format("%s-wal", sqlite3_db_filename(handle, "main"));
        sqlite3_db_config(handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, access(wal, F_OK) == 0, NULL);
        freeze_if_archived(made, wal);
        sqlite3_busy_timeout(made->handle, LOCK_WAIT_MS);
    } else {
        note_fault(made);
    }
    uint32_t version = (uint32_t)reader_integer(made, "PRAGMA user_version", 0, 0);
    made->has_steps = version > 0;
    made->has_states =
        reader_integer(made, "SELECT count(*) FROM sqlite_master WHERE name = 'States'", 0, 0);
    status_t status = reader_check(made, err);
    if (status == OPTFLEET_OK) {
        status = identify_check_version(path, version, SCHEMA_OF_LOG.version, err);
    }
    if (status != OPTFLEET_OK) {
        reader_close(reader);
    }
    return status;
}

status_t reader_open_own(const char *path, reader_t **reader, err_t *err) {
    return connect_to(path, false, reader, err);
}

status_t reader_open(const char *path, reader_t **reader, err_t *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        return err_set(err, errno == ENOENT ? OPTFLEET_NOT_FOUND : OPTFLEET_SYSTEM,
                       "cannot open the log %s: %s", path, strerror(errno));
    }
    file_kind_t kind = KIND_FOREIGN;
    uint32_t version = 0;
    status_t status = identify(fd, path, &kind, &version, err);
    close(fd);
    TRY(status);
    if (kind != KIND_LOG && kind != KIND_COMPILERGYM) {
        return err_set(err, kind == KIND_EMPTY ? OPTFLEET_NOT_FOUND : OPTFLEET_BAD_ARGUMENT,
                       "%s is not an optfleet log; name a file that --log wrote", path);
    }
    TRY(identify_check_version(path, version, SCHEMA_OF_LOG.version, err));
    return connect_to(path, true, reader, err);
}

void reader_close(reader_t **reader) {
    reader_t *closed = *reader;
    *reader = NULL;
    if (closed) {
        table_destroy(&closed->statements);
        sqlite3_close(closed->handle);
        free(closed->path);
        free(closed);
    }
}

status_t reader_need_steps(const reader_t *reader, err_t *err) {
    return reader->has_steps
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_BAD_ARGUMENT,
                         "%s has only CompilerGym's tables, with no transitions or programs; "
                         "export it as csv, jsonl, results or compilergym, with no other option",
                         reader->path);
}

sqlite3_stmt *reader_query(reader_t *reader, const char *sql, uint64_t first, uint64_t second) {
    if (reader->fault.status != OPTFLEET_OK) {
        return NULL;
    }
    sqlite3_stmt *query = table_get(reader->statements, slice_of(sql));
    if (!query) {
        if (sqlite3_prepare_v2(reader->handle, sql, -1, &query, NULL) != SQLITE_OK) {
            note_fault(reader);
            return NULL;
        }
        table_put(reader->statements, slice_of(sql), query, 0);
    }
    sqlite3_reset(query);
    for (int i = 1; i <= 2 && i <= sqlite3_bind_parameter_count(query); i++) {
        sqlite3_bind_int64(query, i, (int64_t)(i == 1 ? first : second));
    }
    return query;
}

bool reader_next(reader_t *reader, sqlite3_stmt *query) {
    if (query && sqlite3_step(query) == SQLITE_ROW) {
        return true;
    }
    if (sqlite3_reset(query) != SQLITE_OK) {
        note_fault(reader);
    }
    return false;
}

uint64_t reader_integer(reader_t *reader, const char *sql, uint64_t first, uint64_t second) {
    sqlite3_stmt *query = reader_query(reader, sql, first, second);
    uint64_t integer = reader_next(reader, query) ? column_integer(query, 0) : 0;
    sqlite3_reset(query);
    return integer;
}

status_t reader_check(const reader_t *reader, err_t *err) {
    status_t status = reader->fault.status;
    return status == OPTFLEET_OK ? status : err_set(err, status, "%s", reader->fault.message);
}

const char *column_text(sqlite3_stmt *query, int column) {
    const char *text = (const char *)sqlite3_column_text(query, column);
    return text ? text : "";
}

slice_t column_bytes(sqlite3_stmt *query, int column) {
    const char *data = sqlite3_column_blob(query, column);
    return (slice_t){data ? data : "", (size_t)sqlite3_column_bytes(query, column)};
}

digest_t column_digest(sqlite3_stmt *query, int column) {
    digest_t digest = {0};
    slice_t bytes = column_bytes(query, column);
    if (bytes.size == DIGEST_BYTES) {
        memcpy(digest.bytes, bytes.data, DIGEST_BYTES);
    }
    return digest;
}
