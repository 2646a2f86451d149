#include "logger/record/crop.h"

#define ZLIB_CONST
#include <zlib.h>

enum { MOST_CELLS = 6 };

struct grain {
    crop_kind_t kind;
    value_t cells[MOST_CELLS];
    size_t count;
    double real;
};

static const char *const STATEMENTS[CROP_KINDS] = {
    [CROP_SPACE] = "INSERT OR IGNORE INTO Spaces (name) VALUES (?)",
    [CROP_RECORDED] = "INSERT OR IGNORE INTO Recorded (space, state, value, message) "
                      "VALUES ((SELECT id FROM Spaces WHERE name = ?), ?, ?, ?)",
    [CROP_STATE] = "INSERT OR IGNORE INTO States (benchmark_uri, done, state_id, actions, "
                   "ir_instruction_count_oz_reward) VALUES (?, ?, ?, ?, ?)",
    [CROP_OBSERVATION] = "INSERT OR IGNORE INTO Observations VALUES (?, ?, ?, ?, ?, ?)",
};

void crop_add(crop_t *crop, crop_kind_t kind, const value_t *cells, size_t count, double real) {
    INVARIANT(count <= MOST_CELLS);
    crop->grains.at =
        memory_grow(crop->grains.at, &crop->capacity, crop->grains.count + 1, sizeof(struct grain));
    struct grain *grain = &crop->grains.at[crop->grains.count++];
    *grain = (struct grain){.kind = kind, .count = count, .real = real};
    for (size_t i = 0; i < count; i++) {
        grain->cells[i] = cells[i];
        if (cells[i].data.data) {
            grain->cells[i].data = arena_copy(&crop->arena, cells[i].data);
        }
    }
}

static status_t store(const struct grain *grain, database_t *database, sqlite3_stmt **statement,
                      err_t *err) {
    if (!*statement) {
        TRY(statement_prepare(database, STATEMENTS[grain->kind], statement, err));
    }
    if (grain->kind == CROP_STATE) {
        sqlite3_bind_double(*statement, (int)grain->count + 1, grain->real);
    }
    return statement_run(database, *statement, grain->cells, grain->count, NULL, err);
}

status_t crop_store(const crop_t *crop, database_t *database, err_t *err) {
    sqlite3_stmt *statements[CROP_KINDS] = {0};
    status_t status = OPTFLEET_OK;
    for (size_t i = 0; i < crop->grains.count && status == OPTFLEET_OK; i++) {
        const struct grain *grain = &crop->grains.at[i];
        status = store(grain, database, &statements[grain->kind], err);
    }
    for (size_t i = 0; i < CROP_KINDS; i++) {
        sqlite3_finalize(statements[i]);
    }
    return status;
}

void crop_release(crop_t *crop) {
    arena_release(&crop->arena);
    free(crop->grains.at);
    *crop = (crop_t){0};
}

void crop_compress(slice_t data, buffer_t *out) {
    uLongf size = compressBound(data.size);
    out->data = memory_grow(out->data, &out->capacity, out->size + size + 1, 1);
    int code = compress2((Bytef *)out->data + out->size, &size, (const Bytef *)data.data, data.size,
                         Z_BEST_SPEED);
    INVARIANT(code == Z_OK); // there is room, so only memory can have run out
    out->size += size;
    out->data[out->size] = '\0';
}

bool crop_expand(slice_t compressed, buffer_t *out) {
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
