#include "log/format.h"

#include "common/env/vector.h"

#include <math.h>

void format_integer(buffer_t *out, int64_t integer) {
    char digits[24];
    char *at = digits + sizeof digits;
    uint64_t left = integer < 0 ? -(uint64_t)integer : (uint64_t)integer;
    do {
        *--at = (char)('0' + left % 10);
    } while (left /= 10);
    if (integer < 0) {
        *--at = '-';
    }
    buffer_append(out, at, (size_t)(digits + sizeof digits - at));
}

static void format_real(buffer_t *out, format_t format, double real) {
    char text[40];
    if (format == FORMAT_JSON && !isfinite(real)) {
        // JSON has no infinity, but parsers round this to it.
        buffer_append_text(out, isnan(real) ? "null" : real > 0 ? "1e999" : "-1e999");
        return;
    }
    for (int digits = 15; digits <= 17; digits++) {
        text_print(text, sizeof text, "%.*g", digits, real);
        if (strtod(text, NULL) == real) {
            break;
        }
    }
    buffer_append_text(out, text);
    buffer_append_text(out, strpbrk(text, ".en") ? "" : ".0");
}

static void json_text(buffer_t *out, slice_t text) {
    size_t from = 0;
    buffer_append_text(out, "\"");
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte >= ' ' && byte != '"' && byte != '\\') {
            continue;
        }
        char escaped[8] = {'\\', byte == '\n' ? 'n' : (char)byte};
        if (byte < ' ' && byte != '\n') {
            text_print(escaped, sizeof escaped, "\\u%04x", byte);
        }
        buffer_append(out, text.data + from, i - from);
        buffer_append_text(out, escaped);
        from = i + 1;
    }
    buffer_append(out, text.data + from, text.size - from);
    buffer_append_text(out, "\"");
}

// A spreadsheet takes text for a formula by its first character. A flag such as -gvn is harmless,
// since it can call nothing.
static bool could_be_formula(slice_t text) {
    if (text.size == 0 || !text.data[0] || !strchr("=+-@\t\r", text.data[0])) {
        return false;
    }
    bool is_flag = text.data[0] == '-';
    for (size_t i = 0; i < text.size; i++) {
        is_flag = is_flag && !strchr("(|!=@", text.data[i]);
    }
    return !is_flag;
}

static void csv_text(buffer_t *out, slice_t text) {
    bool quoted = false;
    for (size_t i = 0; i < text.size && !quoted; i++) {
        char byte = text.data[i];
        quoted = byte == ',' || byte == '"' || byte == '\n' || byte == '\r';
    }
    buffer_append_text(out, quoted ? "\"" : "");
    buffer_append_text(out, could_be_formula(text) ? "'" : "");
    for (const char *quote = NULL; (quote = memchr(text.data, '"', text.size));) {
        size_t size = (size_t)(quote + 1 - text.data);
        buffer_append(out, text.data, size);
        buffer_append_text(out, "\"");
        text = (slice_t){quote + 1, text.size - size};
    }
    buffer_append(out, text.data, text.size);
    buffer_append_text(out, quoted ? "\"" : "");
}

void format_text(buffer_t *out, format_t format, slice_t text) {
    (format == FORMAT_JSON ? json_text : csv_text)(out, text.data ? text : slice_of(""));
}

static void format_reals(buffer_t *out, format_t format, slice_t bytes) {
    bool json = format == FORMAT_JSON;
    buffer_append_text(out, json ? "[" : "");
    for (size_t at = 0; at + sizeof(double) <= bytes.size; at += sizeof(double)) {
        double real = 0;
        memcpy(&real, bytes.data + at, sizeof real);
        buffer_append_text(out, at == 0 ? "" : json ? "," : " ");
        format_real(out, format, real);
    }
    buffer_append_text(out, json ? "]" : "");
}

void format_cell(buffer_t *out, format_t format, sqlite3_stmt *query, int column) {
    switch (sqlite3_column_type(query, column)) {
    case SQLITE_INTEGER:
        format_integer(out, sqlite3_column_int64(query, column));
        break;
    case SQLITE_FLOAT:
        format_real(out, format, sqlite3_column_double(query, column));
        break;
    case SQLITE_TEXT:
        format_text(out, format, column_bytes(query, column));
        break;
    case SQLITE_BLOB:
        format_reals(out, format, column_bytes(query, column));
        break;
    default:
        buffer_append_text(out, format == FORMAT_JSON ? "null" : "");
    }
}

void format_cells(buffer_t *out, format_t format, sqlite3_stmt *query, int count) {
    for (int i = 0; i < count; i++) {
        buffer_append_text(out, i ? "," : "");
        if (format == FORMAT_JSON) {
            json_text(out, slice_of(sqlite3_column_name(query, i)));
            buffer_append_text(out, ":");
        }
        format_cell(out, format, query, i);
    }
}

void format_vector(buffer_t *out, slice_t packed, const char *gap) {
    for (size_t i = 0, length = vector_length(packed); i < length; i++) {
        buffer_append_text(out, i ? gap : "");
        format_integer(out, vector_at(packed, i));
    }
}

void format_result(buffer_t *out, slice_t benchmark, double reward, double seconds, slice_t flags) {
    // Only a path can start like a spreadsheet's formula, and after ./ it names the same file.
    SCOPED_TEXT name =
        text_format("%s%.*s", benchmark.size && strchr("=+-@\t\r", *benchmark.data) ? "./" : "",
                    SLICE_ARGS(benchmark));
    SCOPED_TEXT command = text_format("opt %.*s input.bc -o output.bc", SLICE_ARGS(flags));
    csv_text(out, slice_of(name));
    buffer_append_text(out, ",");
    if (!isnan(reward)) {
        format_real(out, FORMAT_CSV, reward);
    }
    buffer_append_text(out, ",");
    format_real(out, FORMAT_CSV, seconds);
    buffer_append_text(out, ",");
    csv_text(out, slice_of(command));
    buffer_append_text(out, "\n");
}
