#include "cli/json.h"
#include "cli/log/log.h"
#include "common/base/random.h"
#include "common/env/vector.h"
#include "logger/read/page.h"
#include "logger/record/crop.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_FAULTS = 20 };

typedef struct {
    visit_t visit;
    uint64_t sample;
    uint64_t seed;
    bool json;
    uint64_t replayed;
    cJSON *faults;
} audit_t;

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

static void complain(audit_t *audit, const char *fault) {
    if (cJSON_GetArraySize(audit->faults) < MOST_FAULTS) {
        cJSON_AddItemToArray(audit->faults, json_of_slice(slice_of(fault)));
    }
}

static void check(audit_t *audit, const char *sql) {
    reader_t *reader = audit->visit.reader;
    for (sqlite3_stmt *query = reader_query(reader, sql, 0, 0); reader_next(reader, query);) {
        complain(audit, column_text(query, 0));
    }
}

static void check_files(audit_t *audit) {
    reader_t *reader = audit->visit.reader;
    sqlite3_stmt *query = reader_query(reader, "SELECT digest, data FROM Files", 0, 0);
    while (reader_next(reader, query)) {
        digest_t stored = column_digest(query, 0);
        digest_t actual = digest_of(column_bytes(query, 1));
        if (!digest_equal(&stored, &actual)) {
            complain(audit, "a program's file does not match its digest");
        }
    }
}

static void check_states(audit_t *audit) {
    reader_t *reader = audit->visit.reader;
    check(audit, "SELECT DISTINCT 'the state ' || state_id || ' has no row in Observations' "
                 "FROM States WHERE state_id NOT IN (SELECT state_id FROM Observations)");
    sqlite3_stmt *query =
        reader_query(reader,
                     "SELECT 'the observations of ' || state_id || ' do not decompress', "
                     "compressed_llvm_ir, pickled_compressed_programl FROM Observations",
                     0, 0);
    while (reader_next(reader, query)) {
        buffer_t expanded = {0};
        if (!crop_expand(column_bytes(query, 1), &expanded) ||
            !crop_expand(column_bytes(query, 2), &expanded)) {
            complain(audit, column_text(query, 0));
        }
        buffer_release(&expanded);
    }
}

static bool matches(const value_t *value, slice_t stored) {
    slice_t packed =
        vector_pack(value->kind == VALUE_INTEGER ? TABLE_KEY(value->integer) : value->data);
    bool equal = slice_equal(packed, stored);
    free((void *)packed.data);
    return equal;
}

// Takes the way's actions from the start, and compares each state and the last one's vector.
static status_t replay(audit_t *audit, spot_t spot, slice_t space, slice_t vector, arena_t *arena,
                       err_t *err) {
    way_t way;
    TRY(way_read(audit->visit.reader, spot, arena, &way, err));
    question_t question = {.spot = {.program = spot.program, .state = way.start.state}};
    item_t *item = &question.call.item;
    item->actions.count = way.moves.count < WIRE_MAX_ACTIONS ? way.moves.count : WIRE_MAX_ACTIONS;
    item->actions.at = arena_new(arena, item->actions.count + 1, sizeof(slice_t));
    for (size_t i = 0; i < item->actions.count; i++) {
        item->actions.at[i] = way.moves.at[i].pipeline;
    }
    item->observe.at = &space;
    item->observe.count = vector.size > 0 && item->actions.count == way.moves.count;
    status_t status = replay_answer(&audit->visit.replay, &question, err);
    for (size_t i = 0; status == OPTFLEET_OK && i < item->actions.count; i++) {
        const step_t *step = &question.result->steps.at[i];
        const move_t *move = &way.moves.at[i];
        if (!digest_equal(&step->state, &move->state) || step->instructions != move->instructions) {
            status = err_set(err, OPTFLEET_FAILED, "action %zu, %s, gives another state", i,
                             move->action.data);
        }
    }
    if (status == OPTFLEET_OK && item->observe.count &&
        !matches(question.result->values.at, vector)) {
        status = err_set(err, OPTFLEET_FAILED, "it has another %s", space.data);
    }
    question_release(&question);
    return status;
}

static status_t replay_row(audit_t *audit, uint64_t cursor, err_t *err) {
    reader_t *reader = audit->visit.reader;
    sqlite3_stmt *query = reader_query(
        reader,
        "SELECT e.program, s.episode, s.step + 1, s.next_state, p.name, v.data FROM Steps s "
        "JOIN Episodes e ON e.id = s.episode LEFT JOIN Vectors v ON v.id = s.next_vector "
        "LEFT JOIN Spaces p ON p.id = v.space WHERE s.id = ?",
        cursor, 0);
    if (!reader_next(reader, query)) {
        return OPTFLEET_OK;
    }
    arena_t arena = {0};
    spot_t spot = log_read_spot(query);
    slice_t space = arena_copy(&arena, column_bytes(query, 4));
    slice_t vector = arena_copy(&arena, column_bytes(query, 5));
    sqlite3_reset(query);
    status_t status = replay(audit, spot, space, vector, &arena, err);
    arena_release(&arena);
    audit->replayed++;
    if (status == OPTFLEET_FAILED) {
        err_format(err, status, "replaying up to cursor %" PRIu64 ": %s", cursor, err->message);
        complain(audit, err->message);
        return OPTFLEET_OK;
    }
    return status;
}

// One row from each of `sample` equal stretches of the log.
static status_t replay_sample(audit_t *audit, err_t *err) {
    uint64_t end = page_end(audit->visit.reader);
    uint64_t count = audit->sample < end ? audit->sample : end;
    random_t random = {audit->seed};
    for (uint64_t i = 0, from = 0; i < count; i++) {
        uint64_t width = end / count + (i < end % count);
        TRY(replay_row(audit, from + 1 + random_below(&random, width), err));
        from += width;
    }
    return OPTFLEET_OK;
}

static status_t run(audit_t *audit, err_t *err) {
    TRY(visit_open(&audit->visit, err));
    reader_t *reader = audit->visit.reader;
    check(audit, "SELECT * FROM pragma_integrity_check WHERE integrity_check != 'ok'");
    if (reader->has_states) {
        check_states(audit);
    }
    if (reader->has_steps) {
        for (size_t i = 0; i < COUNT_OF(STEP_CHECKS); i++) {
            check(audit, STEP_CHECKS[i]);
        }
        check_files(audit);
        TRY(replay_sample(audit, err));
    }
    if (reader_check(reader, err) != OPTFLEET_OK) {
        complain(audit, err->message);
    }
    const cJSON *first = audit->faults->child;
    if (audit->json) {
        cJSON *report = cJSON_CreateObject();
        cJSON_AddBoolToObject(report, "ok", !first);
        cJSON_AddNumberToObject(report, "replayed", (double)audit->replayed);
        cJSON_AddItemReferenceToObject(report, "faults", audit->faults);
        json_print(&report);
    }
    for (const cJSON *fault = first; fault && !audit->json; fault = fault->next) {
        text_make_line(fault->valuestring);
        puts(fault->valuestring);
    }
    if (!first && !audit->json) {
        printf("ok: the file is sound, and replays to %" PRIu64 " rows agree\n", audit->replayed);
    }
    return first ? err_set(err, OPTFLEET_FAILED, "%s has faults", reader->path) : OPTFLEET_OK;
}

int log_verify_command(int argc, char **argv) {
    audit_t audit = {.sample = 100};
    visit_init(&audit.visit, "log verify");
    const flag_t flags[] = {
        {"sample", 0, FLAG_NUMBER, &audit.sample, "N",
         .help = "replay the ways to N rows (default: 100; 0 needs no fleet)"},
        {"seed", 0, FLAG_NUMBER, &audit.seed, "N", .help = "picks those rows (default: 0)"},
        {"json", 0, FLAG_SWITCH, &audit.json, .help = "print one JSON object"},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet log verify",
        .operands = "DB",
        .about = "Checks that a log is sound and has no gap or repeat, and replays a sample of it.",
        .examples = "  optfleet log verify run.db --sample 1000\n",
        .groups = {flags, audit.visit.fleet_flags},
    };
    int exit_status = EXIT_SUCCESS;
    if (!flags_parse(&usage, argc, argv, &audit.visit.operands, &exit_status)) {
        argv_release(&audit.visit.operands);
        return exit_status;
    }
    err_t err;
    audit.faults = cJSON_CreateArray();
    status_t status = run(&audit, &err);
    cJSON_Delete(audit.faults);
    return visit_finish(&audit.visit, status, &err);
}
