#include "cli/json.h"
#include "cli/log/session.h"
#include "common/base/random.h"
#include "common/env/vector.h"
#include "log/check.h"
#include "log/page.h"
#include "log/queries.h"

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

static void complain(void *context, const char *fault) {
    verifier_t *verifier = context;
    if (cJSON_GetArraySize(verifier->faults) < MOST_FAULTS) {
        cJSON_AddItemToArray(verifier->faults, json_of_slice(slice_of(fault)));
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
    sqlite3_stmt *query = reader_query(reader, QUERY_STEP_AT, cursor, 0);
    if (!reader_next(reader, query)) {
        return OPTFLEET_OK;
    }
    arena_t arena = {0};
    state_ref_t ref = state_ref_read(query);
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
    check_log(reader, (fault_sink_t){complain, verifier});
    TRY(reader->has_steps ? replay_sample(verifier, err) : OPTFLEET_OK);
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
