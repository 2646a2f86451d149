// Prepared statements whose parameters are values, never spliced text, and which are always reset.
#ifndef LOG_STATEMENT_H
#define LOG_STATEMENT_H

#include "common/wire/message.h"
#include "log/database.h"

static inline value_t cell_integer(uint64_t integer) {
    return (value_t){.kind = VALUE_INTEGER, .integer = (int64_t)integer};
}

static inline value_t cell_text(slice_t text) {
    return (value_t){.kind = VALUE_TEXT, .data = text};
}

static inline value_t cell_text_or_null(slice_t text) {
    return text.size > 0 ? cell_text(text) : (value_t){0};
}

static inline value_t cell_bytes(slice_t bytes) {
    return (value_t){.kind = VALUE_BYTES, .data = {bytes.data ? bytes.data : "", bytes.size}};
}

static inline value_t cell_id(uint64_t id) {
    return id ? cell_integer(id) : (value_t){0};
}

static inline value_t cell_digest(const digest_t *digest) {
    return (value_t){.kind = VALUE_BYTES, .data = {(const char *)digest->bytes, DIGEST_BYTES}};
}

// The caller ends the statement with sqlite3_finalize().
status_t statement_prepare(database_t *database, const char *sql, sqlite3_stmt **statement,
                           err_t *err);

// Runs a statement with `cells` as its first parameters. In text, NULs and bytes that are not UTF-8
// become '?'. If there is a row, its columns go to `integers`, which must have room for them all.
status_t statement_run(database_t *database, sqlite3_stmt *statement, const value_t *cells,
                       size_t cell_count, uint64_t *integers, err_t *err);

#endif
