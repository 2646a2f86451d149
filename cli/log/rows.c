#include "cli/log/rows.h"

#include "common/env/vector.h"
#include "log/page.h"
#include "log/queries.h"

#include <inttypes.h>
#include <math.h>
#include <sodium.h>

// The columns of a .npy file, after which come the observations.
static const struct {
    const char *name;
    int column;
    char type; // NumPy's letter
    size_t width;
    const char *width_query; // where the log decides it
} FIELDS[] = {
    {"cursor", PAGE_CURSOR, 'i', 8},
    {"episode_id", 0, 'S', 0, QUERY_LONGEST_EPISODE_ID},
    {"step", 1, 'i', 8},
    {"benchmark_uri", 2, 'S', 0, QUERY_LONGEST_URI},
    {"state_id", 3, 'S', DIGEST_HEX_SIZE - 1},
    {"action", 4, 'S', 0, QUERY_LONGEST_ACTION},
    {"action_index", 12, 'i', 8},
    {"next_state_id", 5, 'S', DIGEST_HEX_SIZE - 1},
    {"reward", 6, 'f', 8},
    {"terminated", 7, 'b', 1},
    {"truncated", 8, 'b', 1},
    {"outcome", 9, 'S', sizeof "COMPILE_FAILED" - 1},
    {"instructions", 13, 'i', 8},
};

// A query that stands on the value of a row's state, or of its next one. The caller resets it.
static status_t find(export_t *export, sqlite3_stmt *row, const recorded_space_t *space, int next,
                     sqlite3_stmt **found, err_t *err) {
    reader_t *log = export->session.reader;
    digest_t state = column_digest(row, space->query.baseline ? PAGE_START : PAGE_STATE + next);
    *found = backfill_find_vector(log, column_integer(row, PAGE_VECTOR + next), space);
    bool has_row = reader_next(log, *found);
    reader_t *const readers[] = {log, export->scratch};
    for (size_t i = 0; i < COUNT_OF(readers) && !has_row; i++) {
        *found = backfill_find(readers[i], &state, space);
        has_row = reader_next(readers[i], *found);
    }
    if (!has_row) {
        return err_set(err, OPTFLEET_FAILED, "%s is damaged; see 'optfleet log verify'", log->path);
    }
    if (sqlite3_column_type(*found, 0) == SQLITE_NULL) {
        return err_set(err, OPTFLEET_FAILED, "no %s at cursor %" PRIu64 ": %s", space->name.text,
                       column_integer(row, PAGE_CURSOR), column_text(*found, 1));
    }
    return OPTFLEET_OK;
}

static int64_t number_at(sqlite3_stmt *found, size_t index) {
    if (sqlite3_column_type(found, 0) == SQLITE_INTEGER) {
        return sqlite3_column_int64(found, 0);
    }
    slice_t packed = column_bytes(found, 0);
    return index < vector_length(packed) ? vector_at(packed, index) : 0;
}

static void put_expanded(buffer_t *out, format_t format, shape_t shape, slice_t compressed) {
    SCOPED_BUFFER data = {0};
    zlib_expand(compressed, &data);
    if (shape == SHAPE_TEXT) {
        format_text(out, format, buffer_slice(&data));
    } else {
        size_t size = sodium_base64_encoded_len(data.size, sodium_base64_VARIANT_ORIGINAL);
        SCOPED_TEXT text = sodium_bin2base64(memory_new(size, 1), size, (const void *)data.data,
                                             data.size, sodium_base64_VARIANT_ORIGINAL);
        format_text(out, format, slice_of(text));
    }
}

static void put_value(buffer_t *out, format_t format, shape_t shape, sqlite3_stmt *found) {
    bool json = format == FORMAT_JSON;
    if (shape == SHAPE_INTEGER) {
        format_integer(out, number_at(found, 0));
    } else if (shape == SHAPE_VECTOR) {
        buffer_append_text(out, json ? "[" : "");
        format_vector(out, column_bytes(found, 0), json ? "," : " ");
        buffer_append_text(out, json ? "]" : "");
    } else {
        put_expanded(out, format, shape, column_bytes(found, 0));
    }
}

// Each space has two columns, for the state and the next. Their names need no escaping.
static void put_name(export_t *export, size_t index, const char *before, const char *after) {
    const char *parts[] = {before, index % 2 ? "next_" : "",
                           export->spec.spaces[index / 2].name.text, after};
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        buffer_append_text(&export->out, parts[i]);
    }
}

static status_t put_line(export_t *export, sqlite3_stmt *row, const void *context, err_t *err) {
    format_t format = *(const format_t *)context;
    buffer_t *out = &export->out;
    buffer_append_text(out, format == FORMAT_JSON ? "{" : "");
    page_format(export->session.reader, row, format, out);
    for (size_t i = 0; i < 2 * export->spec.count; i++) {
        const recorded_space_t *space = &export->spec.spaces[i / 2];
        sqlite3_stmt *found = NULL;
        TRY(find(export, row, space, (int)(i % 2), &found, err));
        buffer_append_text(out, ",");
        if (format == FORMAT_JSON) {
            put_name(export, i, "\"", "\":");
        }
        put_value(out, format, SPACES[space->query.space].shape, found);
        sqlite3_reset(found);
    }
    buffer_append_text(out, format == FORMAT_JSON ? "}\n" : "\n");
    return OPTFLEET_OK;
}

// No read is open while the output is written, which may block.
static status_t put_all(export_t *export,
                        status_t (*put)(export_t *, sqlite3_stmt *, const void *, err_t *),
                        const void *context, err_t *err) {
    reader_t *reader = export->session.reader;
    for (uint64_t cursor = export->after; cursor < export->end.cursor;) {
        sqlite3_stmt *row = page_query(reader, cursor, export->end.cursor);
        uint64_t reached = cursor + PAGE_ROWS;
        while (reader_next(reader, row)) {
            TRY(put(export, row, context, err));
            if (export->out.size > 4 * MIB) {
                reached = column_integer(row, PAGE_CURSOR);
                break;
            }
        }
        sqlite3_reset(row);
        cursor = reached;
        TRY(export_drain(export, err));
    }
    return OPTFLEET_OK;
}

static void put_header(buffer_t *out, sqlite3_stmt *query, int count) {
    for (int i = 0; query && i < count; i++) {
        buffer_print(out, "%s%s", i ? "," : "", sqlite3_column_name(query, i));
    }
}

static status_t put_states(export_t *export, format_t format, err_t *err) {
    reader_t *reader = export->session.reader;
    sqlite3_stmt *query = reader_query(reader, QUERY_COMPILERGYM_ROWS, 0, 0);
    if (format == FORMAT_CSV) {
        put_header(&export->out, query, sqlite3_column_count(query));
        buffer_append_text(&export->out, "\n");
    }
    while (reader_next(reader, query)) {
        buffer_append_text(&export->out, format == FORMAT_JSON ? "{" : "");
        format_cells(&export->out, format, query, sqlite3_column_count(query));
        buffer_append_text(&export->out, format == FORMAT_JSON ? "}\n" : "\n");
        TRY(export_drain(export, err));
    }
    return OPTFLEET_OK;
}

status_t export_rows(export_t *export, format_t format, err_t *err) {
    if (!export->session.reader->has_steps) {
        return put_states(export, format, err);
    }
    if (format == FORMAT_CSV) {
        put_header(&export->out, page_query(export->session.reader, 0, 0), TRANSITION_COLUMNS);
        buffer_append_text(&export->out, ",tags,values");
        for (size_t i = 0; i < 2 * export->spec.count; i++) {
            put_name(export, i, ",", "");
        }
        buffer_append_text(&export->out, "\n");
    }
    return put_all(export, put_line, &format, err);
}

static void put_field(buffer_t *out, sqlite3_stmt *row, size_t field, size_t width) {
    int column = FIELDS[field].column;
    bool is_null = sqlite3_column_type(row, column) == SQLITE_NULL;
    if (FIELDS[field].type == 'S') {
        slice_t text = slice_head(column_bytes(row, column), width);
        buffer_append(out, text.data, text.size);
        for (size_t i = text.size; i < width; i++) {
            buffer_append(out, "", 1);
        }
    } else if (FIELDS[field].type == 'f') {
        buffer_append(out, &(double){is_null ? NAN : sqlite3_column_double(row, column)}, width);
    } else {
        buffer_append(out, &(int64_t){is_null ? -1 : sqlite3_column_int64(row, column)}, width);
    }
}

static status_t put_record(export_t *export, sqlite3_stmt *row, const void *widths, err_t *err) {
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        put_field(&export->out, row, i, ((const size_t *)widths)[i]);
    }
    for (size_t i = 0; i < 2 * export->spec.count; i++) {
        const recorded_space_t *space = &export->spec.spaces[i / 2];
        sqlite3_stmt *found = NULL;
        TRY(find(export, row, space, (int)(i % 2), &found, err));
        for (size_t j = 0; j == 0 || j < SPACES[space->query.space].length; j++) {
            buffer_append(&export->out, &(int64_t){number_at(found, j)}, sizeof(int64_t));
        }
        sqlite3_reset(found);
    }
    return OPTFLEET_OK;
}

// NumPy's format 1.0: a magic string, the header's length, and a Python literal padded to 64 bytes.
status_t export_numpy(export_t *export, err_t *err) {
    enum { LENGTH_AT = 8, HEADER_AT = 10, ALIGNMENT = 64 };
    reader_t *reader = export->session.reader;
    buffer_t *out = &export->out;
    size_t widths[COUNT_OF(FIELDS)];
    char text[128];
    buffer_append(out, "\x93NUMPY\x01\x00\x00\x00", HEADER_AT);
    buffer_append_text(out, "{'descr': [");
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++) {
        const char *query = FIELDS[i].width_query;
        widths[i] = query ? reader_integer(reader, query, 0, 0) : FIELDS[i].width;
        widths[i] += widths[i] == 0;
        text_print(text, sizeof text, "('%s', '<%c%zu'), ", FIELDS[i].name, FIELDS[i].type,
                   widths[i]);
        buffer_append_text(out, text);
    }
    for (size_t i = 0; i < 2 * export->spec.count; i++) {
        size_t length = SPACES[export->spec.spaces[i / 2].query.space].length;
        text_print(text, sizeof text, "', '<i8', (%zu,)), ", length);
        put_name(export, i, "('", length ? text : "', '<i8'), ");
    }
    text_print(text, sizeof text, "], 'fortran_order': False, 'shape': (%" PRIu64 ",)}",
               reader_integer(reader, QUERY_ROWS_BETWEEN, export->after, export->end.cursor));
    buffer_append_text(out, text);
    while ((out->size + 1) % ALIGNMENT) {
        buffer_append_text(out, " ");
    }
    buffer_append_text(out, "\n");
    memcpy(out->data + LENGTH_AT, &(uint16_t){(uint16_t)(out->size - HEADER_AT)}, 2);
    return put_all(export, put_record, widths, err);
}
