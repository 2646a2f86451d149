// Transitions a page at a time. Each page is one short read, so no reader holds the WAL.
#ifndef LOG_PAGE_H
#define LOG_PAGE_H

#include "log/format.h"

enum { PAGE_ROWS = 512, TRANSITION_COLUMNS = 17 };

// The columns after those of Transitions.
enum {
    PAGE_CURSOR = 10,
    PAGE_EPISODE = TRANSITION_COLUMNS,
    PAGE_STATE,
    PAGE_NEXT_STATE,
    PAGE_VECTOR,
    PAGE_NEXT_VECTOR,
    PAGE_START,
};

// Up to PAGE_ROWS rows after one cursor, and no further than another.
sqlite3_stmt *page_query(reader_t *reader, uint64_t after, uint64_t last);

// Writes a row's columns, then its tags and values, without braces or a line's end.
void page_format(reader_t *reader, sqlite3_stmt *row, format_t format, buffer_t *out);

// Appends the rows after `*cursor` as JSON lines, up to about a MiB, and moves the cursor.
status_t page_read(reader_t *reader, uint64_t *cursor, buffer_t *lines, err_t *err);

// The last cursor.
uint64_t page_end(reader_t *reader);

#endif
