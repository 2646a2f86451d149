#include "log/statement.h"

status_t statement_prepare(database_t *database, const char *sql, sqlite3_stmt **statement,
                           err_t *err) {
    int code =
        sqlite3_prepare_v3(database->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, statement, NULL);
    return database_check(database, code, err);
}

static char *copy_as_utf8(slice_t text) {
    char *copy = text_copy(text);
    for (size_t i = 0; i < text.size; i++) {
        if (copy[i] == '\0') {
            copy[i] = '?';
        }
    }
    text_make_utf8(copy);
    return copy;
}

static int bind_cell(sqlite3_stmt *statement, int at, const value_t *cell) {
    int size = (int)cell->data.size;
    switch (cell->kind) {
    case VALUE_INTEGER:
        return sqlite3_bind_int64(statement, at, cell->integer);
    case VALUE_TEXT:
        return sqlite3_bind_text(statement, at, copy_as_utf8(cell->data), size, free);
    case VALUE_BYTES:
        return sqlite3_bind_blob(statement, at, cell->data.data, size, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, at);
    }
}

status_t statement_run(database_t *database, sqlite3_stmt *statement, const value_t *cells,
                       size_t cell_count, uint64_t *integers, err_t *err) {
    for (size_t i = 0; i < cell_count; i++) {
        TRY(database_check(database, bind_cell(statement, (int)i + 1, &cells[i]), err));
    }
    if (sqlite3_step(statement) == SQLITE_ROW) {
        for (int i = 0; i < sqlite3_column_count(statement); i++) {
            integers[i] = (uint64_t)sqlite3_column_int64(statement, i);
        }
    }
    return database_check(database, sqlite3_reset(statement), err); // repeats the step's failure
}
