#include "log/row_batch.h"

#define ZLIB_CONST
#include <zlib.h>

enum { MOST_CELLS = 6 };

struct batch_row {
    row_batch_kind_t kind;
    value_t cells[MOST_CELLS];
    size_t count;
    double real;
};

static const char *const STATEMENTS[ROW_BATCH_KINDS] = {
    [ROW_BATCH_SPACE] = "INSERT OR IGNORE INTO Spaces (name) VALUES (?)",
    [ROW_BATCH_RECORDED] = "INSERT OR IGNORE INTO Recorded (space, state, value, message) "
                           "VALUES ((SELECT id FROM Spaces WHERE name = ?), ?, ?, ?)",
    [ROW_BATCH_STATE] = "INSERT OR IGNORE INTO States (benchmark_uri, done, state_id, actions, "
                        "ir_instruction_count_oz_reward) VALUES (?, ?, ?, ?, ?)",
    [ROW_BATCH_OBSERVATION] = "INSERT OR IGNORE INTO Observations VALUES (?, ?, ?, ?, ?, ?)",
};

void row_batch_add(row_batch_t *batch, row_batch_kind_t kind, const value_t *cells, size_t count,
                   double real) {
    INVARIANT(count <= MOST_CELLS);
    batch->rows.at = memory_grow(batch->rows.at, &batch->capacity, batch->rows.count + 1,
                                 sizeof(struct batch_row));
    struct batch_row *row = &batch->rows.at[batch->rows.count++];
    *row = (struct batch_row){.kind = kind, .count = count, .real = real};
    for (size_t i = 0; i < count; i++) {
        row->cells[i] = cells[i];
        if (cells[i].data.data) {
            row->cells[i].data = arena_copy(&batch->arena, cells[i].data);
        }
    }
}

static status_t store(const struct batch_row *row, database_t *database, sqlite3_stmt **statement,
                      err_t *err) {
    if (!*statement) {
        TRY(statement_prepare(database, STATEMENTS[row->kind], statement, err));
    }
    if (row->kind == ROW_BATCH_STATE) {
        sqlite3_bind_double(*statement, (int)row->count + 1, row->real);
    }
    return statement_run(database, *statement, row->cells, row->count, NULL, err);
}

status_t row_batch_store(const row_batch_t *batch, database_t *database, err_t *err) {
    sqlite3_stmt *statements[ROW_BATCH_KINDS] = {0};
    status_t status = OPTFLEET_OK;
    for (size_t i = 0; i < batch->rows.count && status == OPTFLEET_OK; i++) {
        const struct batch_row *row = &batch->rows.at[i];
        status = store(row, database, &statements[row->kind], err);
    }
    for (size_t i = 0; i < ROW_BATCH_KINDS; i++) {
        sqlite3_finalize(statements[i]);
    }
    return status;
}

status_t log_offset_keep(database_t *database, const char *what, log_offset_t *offset, bool moves,
                         err_t *err) {
    sqlite3_stmt *statement = NULL;
    TRY(statement_prepare(database,
                          "INSERT INTO Recordings (what, cursor, episode) VALUES (?1, ?2, ?3) "
                          "ON CONFLICT (what) DO UPDATE SET cursor = iif(?4, ?2, cursor), "
                          "episode = iif(?4, ?3, episode) RETURNING cursor, episode",
                          &statement, err));
    const value_t cells[] = {cell_text(slice_of(what)), cell_integer(offset->cursor),
                             cell_integer(offset->episode), cell_integer(moves)};
    uint64_t kept[2] = {0};
    status_t status = statement_run(database, statement, cells, COUNT_OF(cells), kept, err);
    sqlite3_finalize(statement);
    *offset = (log_offset_t){kept[0], kept[1]};
    return status;
}

void row_batch_release(row_batch_t *batch) {
    arena_release(&batch->arena);
    free(batch->rows.at);
    *batch = (row_batch_t){0};
}

void zlib_compress(slice_t data, buffer_t *out) {
    uLongf size = compressBound(data.size);
    out->data = memory_grow(out->data, &out->capacity, out->size + size + 1, 1);
    int code = compress2((Bytef *)out->data + out->size, &size, (const Bytef *)data.data, data.size,
                         Z_BEST_SPEED);
    INVARIANT(code == Z_OK); // there is room, so only memory can have run out
    out->size += size;
    out->data[out->size] = '\0';
}

bool zlib_expand(slice_t compressed, buffer_t *out) {
    z_stream stream = {.next_in = (const Bytef *)compressed.data,
                       .avail_in = (uInt)compressed.size};
    int code = inflateInit(&stream);
    while (code == Z_OK && stream.total_out < 1024 * MIB) {
        Bytef chunk[1 << 16];
        stream.next_out = chunk;
        stream.avail_out = sizeof chunk;
        code = inflate(&stream, Z_NO_FLUSH);
        buffer_append(out, chunk, sizeof chunk - stream.avail_out);
    }
    inflateEnd(&stream);
    return code == Z_STREAM_END;
}
