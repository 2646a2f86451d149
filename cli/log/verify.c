#include "cli/json.h"
#include "cli/log/session.h"
#include "common/base/random.h"
#include "common/env/vector.h"
#include "log/page.h"
#include "log/row_batch.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_FAULTS = 20 };

typedef struct {
    log_session_t session;
    uint64_t sample;
    uint64_t seed;
    bool json;
    uint64_t replayed;
    cJSON *faults;
} verifier_t;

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

static void complain(verifier_t *verifier, const char *fault) {
    if (cJSON_GetArraySize(verifier->faults) < MOST_FAULTS) {
        cJSON_AddItemToArray(verifier->faults, json_of_slice(slice_of(fault)));
    }
}

static void check(verifier_t *verifier, const char *sql) {
    reader_t *reader = verifier->session.reader;
    for (sqlite3_stmt *query = reader_query(reader, sql, 0, 0); reader_next(reader, query);) {
        complain(verifier, column_text(query, 0));
    }
}

static void check_files(verifier_t *verifier) {
    reader_t *reader = verifier->session.reader;
    sqlite3_stmt *query = reader_query(reader, "SELECT digest, data FROM Files", 0, 0);
    while (reader_next(reader, query)) {
        digest_t stored = column_digest(query, 0);
        digest_t actual = digest_of(column_bytes(query, 1));
        if (!digest_equal(&stored, &actual)) {
            complain(verifier, "a program's file does not match its digest");
        }
    }
}

static void check_states(verifier_t *verifier) {
    reader_t *reader = verifier->session.reader;
    check(verifier, "SELECT DISTINCT 'the state ' || state_id || ' has no row in Observations' "
                    "FROM States WHERE state_id NOT IN (SELECT state_id FROM Observations)");
    sqlite3_stmt *query =
        reader_query(reader,
                     "SELECT 'the observations of ' || state_id || ' do not decompress', "
                     "compressed_llvm_ir, pickled_compressed_programl FROM Observations",
                     0, 0);
    while (reader_next(reader, query)) {
        buffer_t expanded = {0};
        if (!zlib_expand(column_bytes(query, 1), &expanded) ||
            !zlib_expand(column_bytes(query, 2), &expanded)) {
            complain(verifier, column_text(query, 0));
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

// Takes the path's actions from the start, and compares each state and the last one's vector.
static status_t replay(verifier_t *verifier, state_ref_t ref, slice_t space, slice_t vector,
                       arena_t *arena, err_t *err) {
    action_path_t path;
    TRY(action_path_read(verifier->session.reader, ref, arena, &path, err));
    fetch_t fetch = {.ref = {.program = ref.program, .state = path.start.state}};
    item_t *item = &fetch.call.item;
    item->actions.count = path.moves.count < WIRE_MAX_ACTIONS ? path.moves.count : WIRE_MAX_ACTIONS;
    item->actions.at = arena_new(arena, item->actions.count + 1, sizeof(slice_t));
    for (size_t i = 0; i < item->actions.count; i++) {
        item->actions.at[i] = path.moves.at[i].pipeline;
    }
    item->observe.at = &space;
    item->observe.count = vector.size > 0 && item->actions.count == path.moves.count;
    status_t status = fetch_run(&verifier->session.fetcher, &fetch, err);
    for (size_t i = 0; status == OPTFLEET_OK && i < item->actions.count; i++) {
        const step_t *step = &fetch.result->steps.at[i];
        const move_t *move = &path.moves.at[i];
        if (!digest_equal(&step->state, &move->state) || step->instructions != move->instructions) {
            status = err_set(err, OPTFLEET_FAILED, "action %zu, %s, gives another state", i,
                             move->action.data);
        }
    }
    if (status == OPTFLEET_OK && item->observe.count && !matches(fetch.result->values.at, vector)) {
        status = err_set(err, OPTFLEET_FAILED, "it has another %s", space.data);
    }
    fetch_release(&fetch);
    return status;
}

static status_t replay_row(verifier_t *verifier, uint64_t cursor, err_t *err) {
    reader_t *reader = verifier->session.reader;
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
    state_ref_t ref = log_read_ref(query);
    slice_t space = arena_copy(&arena, column_bytes(query, 4));
    slice_t vector = arena_copy(&arena, column_bytes(query, 5));
    sqlite3_reset(query);
    status_t status = replay(verifier, ref, space, vector, &arena, err);
    arena_release(&arena);
    verifier->replayed++;
    if (status == OPTFLEET_FAILED) {
        err_format(err, status, "replaying up to cursor %" PRIu64 ": %s", cursor, err->message);
        complain(verifier, err->message);
        return OPTFLEET_OK;
    }
    return status;
}

// One row from each of `sample` equal stretches of the log.
static status_t replay_sample(verifier_t *verifier, err_t *err) {
    uint64_t end = page_end(verifier->session.reader);
    uint64_t count = verifier->sample < end ? verifier->sample : end;
    random_t random = {verifier->seed};
    for (uint64_t i = 0, from = 0; i < count; i++) {
        uint64_t width = end / count + (i < end % count);
        TRY(replay_row(verifier, from + 1 + random_below(&random, width), err));
        from += width;
    }
    return OPTFLEET_OK;
}

static status_t run(verifier_t *verifier, err_t *err) {
    TRY(log_session_open(&verifier->session, err));
    reader_t *reader = verifier->session.reader;
    check(verifier, "SELECT * FROM pragma_integrity_check WHERE integrity_check != 'ok'");
    if (reader->has_states) {
        check_states(verifier);
    }
    if (reader->has_steps) {
        for (size_t i = 0; i < COUNT_OF(STEP_CHECKS); i++) {
            check(verifier, STEP_CHECKS[i]);
        }
        check_files(verifier);
        TRY(replay_sample(verifier, err));
    }
    if (reader_check(reader, err) != OPTFLEET_OK) {
        complain(verifier, err->message);
    }
    const cJSON *first = verifier->faults->child;
    if (verifier->json) {
        cJSON *report = cJSON_CreateObject();
        cJSON_AddBoolToObject(report, "ok", !first);
        cJSON_AddNumberToObject(report, "replayed", (double)verifier->replayed);
        cJSON_AddItemReferenceToObject(report, "faults", verifier->faults);
        json_print(&report);
    }
    for (const cJSON *fault = first; fault && !verifier->json; fault = fault->next) {
        text_make_line(fault->valuestring);
        puts(fault->valuestring);
    }
    if (!first && !verifier->json) {
        printf("ok: the file is sound, and replays to %" PRIu64 " rows agree\n",
               verifier->replayed);
    }
    return first ? err_set(err, OPTFLEET_FAILED, "%s has faults", reader->path) : OPTFLEET_OK;
}

int log_verify_command(int argc, char **argv) {
    verifier_t verifier = {.sample = 100};
    log_session_init(&verifier.session, "log verify");
    const flag_t flags[] = {
        {"sample", 0, FLAG_NUMBER, &verifier.sample, "N",
         .help = "replay the ways to N rows (default: 100; 0 needs no fleet)"},
        {"seed", 0, FLAG_NUMBER, &verifier.seed, "N", .help = "picks those rows (default: 0)"},
        {"json", 0, FLAG_SWITCH, &verifier.json, .help = "print one JSON object"},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet log verify",
        .operands = "DB",
        .about = "Checks that a log is sound and has no gap or repeat, and replays a sample of it.",
        .examples = "  optfleet log verify run.db --sample 1000\n",
        .groups = {flags, verifier.session.fleet_flags},
    };
    int exit_status = EXIT_SUCCESS;
    if (!flags_parse(&usage, argc, argv, &verifier.session.operands, &exit_status)) {
        argv_release(&verifier.session.operands);
        return exit_status;
    }
    err_t err;
    verifier.faults = cJSON_CreateArray();
    status_t status = run(&verifier, &err);
    cJSON_Delete(verifier.faults);
    return log_session_finish(&verifier.session, status, &err);
}
