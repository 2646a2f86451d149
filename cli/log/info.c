#include "cli/json.h"
#include "cli/log/session.h"
#include "log/queries.h"

#include <stdio.h>

enum { LISTED = 15 };

static cJSON *json_of_cell(sqlite3_stmt *query, int column) {
    int type = sqlite3_column_type(query, column);
    return type == SQLITE_NULL   ? cJSON_CreateNull()
           : type == SQLITE_TEXT ? json_of_slice(column_bytes(query, column))
                                 : cJSON_CreateNumber(sqlite3_column_double(query, column));
}

static cJSON *add_cells(cJSON *object, sqlite3_stmt *query) {
    for (int i = 0; i < sqlite3_column_count(query); i++) {
        cJSON_AddItemToObject(object, sqlite3_column_name(query, i), json_of_cell(query, i));
    }
    return object;
}

static void add_members(reader_t *reader, cJSON *object, const char *sql) {
    for (sqlite3_stmt *query = reader_query(reader, sql, 0, 0); reader_next(reader, query);) {
        add_cells(object, query);
    }
}

static void add_list(reader_t *reader, cJSON *info, const char *key, const char *sql) {
    cJSON *list = cJSON_AddArrayToObject(info, key);
    for (sqlite3_stmt *query = reader_query(reader, sql, 0, 0); reader_next(reader, query);) {
        cJSON_AddItemToArray(list, add_cells(cJSON_CreateObject(), query));
    }
}

static void add_counts(reader_t *reader, cJSON *info, const char *key, const char *sql) {
    cJSON *counts = cJSON_AddObjectToObject(info, key);
    for (sqlite3_stmt *query = reader_query(reader, sql, 0, 0); reader_next(reader, query);) {
        cJSON_AddItemToObject(counts, column_text(query, 0), json_of_cell(query, 1));
    }
}

static void add_best(reader_t *reader, cJSON *info) {
    cJSON *list = cJSON_AddArrayToObject(info, "best");
    for (sqlite3_stmt *query = reader_query(reader, QUERY_BEST, 0, 0);
         reader_next(reader, query);) {
        SCOPED_ARENA arena = {0};
        action_path_t path;
        bool whole =
            action_path_read(reader, state_ref_read(query), &arena, &path, NULL) == OPTFLEET_OK;
        action_path_shorten(&path);
        cJSON *best = cJSON_CreateObject();
        cJSON_AddItemToArray(list, best);
        cJSON_AddItemToObject(best, "benchmark", json_of_slice(path.benchmark));
        cJSON_AddNumberToObject(best, "initial", (double)path.start.instructions);
        cJSON_AddItemToObject(best, "best", json_of_cell(query, 4));
        cJSON_AddItemToObject(best, "episode_id", json_of_cell(query, 5));
        cJSON *actions = (whole ? cJSON_AddArrayToObject : cJSON_AddNullToObject)(best, "actions");
        for (size_t i = 0; whole && i < path.moves.count; i++) {
            cJSON_AddItemToArray(actions, json_of_slice(path.moves.at[i].action));
        }
    }
}

static void describe_steps(reader_t *reader, cJSON *info) {
    add_members(reader, info, QUERY_TOTALS);
    add_counts(reader, info, "fingerprints", QUERY_FINGERPRINT_COUNTS);
    add_counts(reader, info, "outcomes", QUERY_OUTCOME_COUNTS);
    add_counts(reader, info, "observations", QUERY_OBSERVATION_COUNTS);
    add_counts(reader, info, "tags", QUERY_TAG_COUNTS);
    add_best(reader, info);
    add_list(reader, info, "passes", QUERY_PASSES);
}

static void describe_states(reader_t *reader, cJSON *info) {
    add_members(reader, info, QUERY_COMPILERGYM_TOTALS);
    add_list(reader, info, "compilergym_best", QUERY_COMPILERGYM_BEST);
}

static void print_value(cJSON *value) {
    if (cJSON_IsString(value)) {
        text_make_line(value->valuestring);
        printf("%s", value->valuestring);
    } else if (cJSON_IsNumber(value)) {
        printf("%.*g", value->valuedouble > 1000 ? 15 : 4, value->valuedouble);
    } else if (!value->child) {
        printf("-");
    }
    for (cJSON *child = value->child; child; child = child->next) {
        printf("%s", child == value->child ? "" : child->string ? ", " : " ");
        if (child->string) {
            text_make_line(child->string);
            printf("%s: ", child->string);
        }
        print_value(child);
    }
}

static void print_plainly(cJSON *info) {
    for (cJSON *member = info->child; member; member = member->next) {
        if (!cJSON_IsArray(member)) {
            printf("%-14s ", member->string);
            print_value(member);
            printf("\n");
            continue;
        }
        printf("%s\n", member->string);
        int count = 0;
        for (cJSON *row = member->child; row && count++ < LISTED; row = row->next) {
            printf("  ");
            print_value(row);
            printf("\n");
        }
        if (count > LISTED) {
            printf("  and %d more, which --json lists\n", cJSON_GetArraySize(member) - LISTED);
        }
    }
}

static status_t run(log_session_t *session, bool json, err_t *err) {
    TRY(log_session_open(session, err));
    reader_t *reader = session->reader;
    cJSON *info = cJSON_CreateObject();
    if (reader->has_steps) {
        describe_steps(reader, info);
    }
    if (reader->has_states) {
        describe_states(reader, info);
    }
    status_t status = reader_check(reader, err);
    if (status == OPTFLEET_OK) {
        json ? json_print(&info) : print_plainly(info);
    }
    cJSON_Delete(info);
    return status;
}

int log_info_command(int argc, char **argv) {
    log_session_t session;
    log_session_init(&session, "log info");
    bool json = false;
    const flag_t flags[] = {{"json", 0, FLAG_SWITCH, &json, .help = "print one JSON object"}, {0}};
    const usage_t usage = {
        .command = "optfleet log info",
        .operands = "DB",
        .about =
            "Shows counts, outcomes, each program's smallest state, and passes by mean reward.",
        .examples = "  optfleet log info run.db\n",
        .groups = {flags},
    };
    int exit_status = EXIT_SUCCESS;
    if (!flags_parse(&usage, argc, argv, &session.operands, &exit_status)) {
        argv_release(&session.operands);
        return exit_status;
    }
    err_t err;
    return log_session_finish(&session, run(&session, json, &err), &err);
}
