#include "log/check.h"

#include "log/row_batch.h"

// Each gives a line for each fault.
static const char *const STEP_CHECKS[] = {
    "SELECT 'a row of ' || \"table\" || ' names one of ' || parent || ' that is missing' "
    "FROM pragma_foreign_key_check WHERE \"table\" != 'States' GROUP BY 1",
    "SELECT 'the row at cursor ' || id || ' does not follow the one before it in its episode' FROM "
    "(SELECT id, step, state, lag(step) OVER w AS last_step, lag(next_state) OVER w AS last_state "
    "FROM Steps WINDOW w AS (PARTITION BY episode ORDER BY step)) "
    "WHERE step != last_step + 1 OR state != last_state",
    "SELECT 'the row at cursor ' || max(s.id) || ' is there twice' FROM Steps s "
    "CROSS JOIN Episodes e ON e.id = s.episode GROUP BY e.client, s.sequence HAVING count(*) > 1",
};

static void check(reader_t *reader, fault_sink_t sink, const char *sql) {
    for (sqlite3_stmt *query = reader_query(reader, sql, 0, 0); reader_next(reader, query);) {
        sink.add(sink.context, column_text(query, 0));
    }
}

static void check_files(reader_t *reader, fault_sink_t sink) {
    sqlite3_stmt *query = reader_query(reader, "SELECT digest, data FROM Files", 0, 0);
    while (reader_next(reader, query)) {
        digest_t stored = column_digest(query, 0);
        digest_t actual = digest_of(column_bytes(query, 1));
        if (!digest_equal(&stored, &actual)) {
            sink.add(sink.context, "a program's file does not match its digest");
        }
    }
}

static void check_states(reader_t *reader, fault_sink_t sink) {
    check(reader, sink,
          "SELECT DISTINCT 'the state ' || state_id || ' has no row in Observations' "
          "FROM States WHERE state_id NOT IN (SELECT state_id FROM Observations)");
    sqlite3_stmt *query =
        reader_query(reader,
                     "SELECT 'the observations of ' || state_id || ' do not decompress', "
                     "compressed_llvm_ir, pickled_compressed_programl FROM Observations",
                     0, 0);
    while (reader_next(reader, query)) {
        SCOPED_BUFFER expanded = {0};
        if (!zlib_expand(column_bytes(query, 1), &expanded) ||
            !zlib_expand(column_bytes(query, 2), &expanded)) {
            sink.add(sink.context, column_text(query, 0));
        }
    }
}

void check_log(reader_t *reader, fault_sink_t sink) {
    check(reader, sink, "SELECT * FROM pragma_integrity_check WHERE integrity_check != 'ok'");
    if (reader->has_states) {
        check_states(reader, sink);
    }
    if (reader->has_steps) {
        for (size_t i = 0; i < COUNT_OF(STEP_CHECKS); i++) {
            check(reader, sink, STEP_CHECKS[i]);
        }
        check_files(reader, sink);
    }
}
