#include "log/page.h"

sqlite3_stmt *page_query(reader_t *reader, uint64_t after, uint64_t last) {
    return reader_query(
        reader,
        "SELECT t.episode_id, t.step, t.benchmark_uri, t.state_id, t.action, t.next_state_id, "
        "t.reward, t.terminated, t.truncated, t.outcome, t.cursor, t.pipeline, t.action_index, "
        "t.instructions, t.message, t.parent_episode_id, t.reward_space, s.episode, s.state, "
        "s.next_state, s.vector, s.next_vector, p.state FROM Transitions t "
        "CROSS JOIN Steps s ON s.id = t.cursor CROSS JOIN Episodes e ON e.id = s.episode "
        "CROSS JOIN Programs p ON p.id = e.program WHERE t.cursor > ? AND t.cursor <= ? "
        "ORDER BY t.cursor",
        after, last - after < PAGE_ROWS ? last : after + PAGE_ROWS);
}

static void format_notes(reader_t *reader, uint64_t episode, int64_t step, format_t format,
                         buffer_t *out) {
    SCOPED_BUFFER object = {0};
    buffer_t *json = format == FORMAT_JSON ? out : &object;
    sqlite3_stmt *query =
        reader_query(reader, "SELECT name, value FROM Notes WHERE episode = ? AND step = ?",
                     episode, (uint64_t)step);
    buffer_append_text(json, "{");
    for (const char *gap = ""; reader_next(reader, query); gap = ",") {
        buffer_append_text(json, gap);
        format_text(json, FORMAT_JSON, column_bytes(query, 0));
        buffer_append_text(json, ":");
        format_cell(json, FORMAT_JSON, query, 1);
    }
    buffer_append_text(json, "}");
    if (format == FORMAT_CSV) {
        format_text(out, format, buffer_slice(&object));
    }
}

void page_format(reader_t *reader, sqlite3_stmt *row, format_t format, buffer_t *out) {
    uint64_t episode = column_integer(row, PAGE_EPISODE);
    format_cells(out, format, row, TRANSITION_COLUMNS);
    buffer_append_text(out, format == FORMAT_JSON ? ",\"tags\":" : ",");
    format_notes(reader, episode, -1, format, out);
    buffer_append_text(out, format == FORMAT_JSON ? ",\"values\":" : ",");
    format_notes(reader, episode, sqlite3_column_int64(row, 1), format, out);
}

status_t page_read(reader_t *reader, uint64_t *cursor, buffer_t *lines, err_t *err) {
    // Someone may have deleted rows, and left a gap longer than a page.
    uint64_t first = reader_integer(reader, "SELECT min(id) FROM Steps WHERE id > ?", *cursor, 0);
    sqlite3_stmt *query = first ? page_query(reader, first - 1, INT64_MAX) : NULL;
    while (lines->size < MIB && reader_next(reader, query)) {
        buffer_append_text(lines, "{");
        page_format(reader, query, FORMAT_JSON, lines);
        buffer_append_text(lines, "}\n");
        *cursor = column_integer(query, PAGE_CURSOR);
    }
    sqlite3_reset(query);
    return reader_check(reader, err);
}

uint64_t page_end(reader_t *reader) {
    return reader_integer(reader, "SELECT max(id) FROM Steps", 0, 0);
}
