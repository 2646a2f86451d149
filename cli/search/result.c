#include "cli/search/result.h"

#include "log/format.h"

#include <math.h>
#include <stdio.h>

static cJSON *instructions_after_each(const optfleet_env_t *env) {
    size_t count = optfleet_env_depth(env);
    optfleet_move_t *moves = memory_new(count, sizeof *moves);
    optfleet_env_history(env, moves);
    cJSON *array = cJSON_CreateArray();
    for (size_t i = 0; i < count; i++) {
        cJSON_AddItemToArray(array, cJSON_CreateNumber((double)moves[i].instructions));
    }
    free(moves);
    return array;
}

cJSON *result_new(const char *benchmark, const char *objective, const optfleet_env_t *best,
                  const optfleet_progress_t *progress, cJSON **curve) {
    double initial = (double)progress->initial;
    double baseline = (double)progress->baseline;
    double lowest = (double)progress->best;
    cJSON *result = cJSON_CreateObject();
    cJSON_AddStringToObject(result, "benchmark", benchmark);
    cJSON_AddStringToObject(result, "objective", objective);
    cJSON_AddItemToObject(result, "actions", json_of_actions(best));
    cJSON_AddStringToObject(result, "state_id", optfleet_env_state(best).text);
    cJSON_AddNumberToObject(result, "initial", initial);
    cJSON_AddNumberToObject(result, "baseline", baseline);
    cJSON_AddNumberToObject(result, "best", lowest);
    cJSON_AddNumberToObject(result, "ratio", fmax(baseline, 1) / fmax(lowest, 1));
    cJSON_AddItemToObject(result, "score",
                          baseline < initial
                              ? cJSON_CreateNumber((initial - lowest) / (initial - baseline))
                              : cJSON_CreateNull());
    cJSON_AddNumberToObject(result, "evaluations", (double)progress->evaluations);
    cJSON_AddNumberToObject(result, "steps", (double)progress->steps);
    cJSON_AddNumberToObject(result, "seconds", (double)progress->elapsed_ms / 1000);
    cJSON_AddBoolToObject(result, "interrupted", progress->interrupted);
    cJSON_AddBoolToObject(result, "output_checked", progress->output_checked);
    cJSON_AddStringToObject(result, "check", progress->output_checked ? "passed" : "not run");
    cJSON_AddStringToObject(result, "not_run", progress->not_run);
    cJSON_AddNumberToObject(result, "rejected", (double)progress->rejected);
    cJSON_AddItemToObject(result, "instructions", instructions_after_each(best));
    cJSON_AddItemToObject(result, "curve", *curve);
    *curve = NULL;
    return result;
}

const char *result_text(const cJSON *result, const char *key) {
    return cJSON_GetStringValue(cJSON_GetObjectItem(result, key));
}

bool result_is_whole(const cJSON *result) {
    const cJSON *actions = cJSON_GetObjectItem(result, "actions");
    bool whole = cJSON_IsArray(actions) && result_text(result, "benchmark") &&
                 result_text(result, "objective") && json_number(result, "ratio") > 0;
    for (const cJSON *at = whole ? actions->child : NULL; at; at = at->next) {
        whole = whole && cJSON_IsString(at);
    }
    return whole;
}

bool result_is_checked(const cJSON *result) {
    return cJSON_IsTrue(cJSON_GetObjectItem(result, "output_checked"));
}

void result_write_actions(const cJSON *result, buffer_t *text) {
    buffer_append_text(text, "");
    for (const cJSON *at = cJSON_GetObjectItem(result, "actions")->child; at; at = at->next) {
        buffer_print(text, "%s%s", at->valuestring, at->next ? " " : "");
    }
}

void result_write_csv(const cJSON *result, buffer_t *text) {
    double initial = json_number(result, "initial");
    double reward = (initial - json_number(result, "best")) /
                    fmax(initial - json_number(result, "baseline"), 1);
    SCOPED_BUFFER flags = {0};
    result_write_actions(result, &flags);
    format_result(text, slice_of(result_text(result, "benchmark")), reward,
                  json_number(result, "seconds"), buffer_slice(&flags));
}

void result_print(const cJSON *result) {
    const char *objective = result_text(result, "objective");
    printf("%s\n", result_text(result, "benchmark"));
    printf("  -O0      %.0f %s\n", json_number(result, "initial"),
           strcmp(objective, "IrInstructionCount") == 0 ? "instructions" : objective);
    printf("  -Oz      %.0f\n", json_number(result, "baseline"));
    if (!isnan(json_number(result, "clang_oz"))) {
        printf("  clang    %.0f (clang -Oz -c on the sources)\n", json_number(result, "clang_oz"));
    }
    printf("  best     %.0f\n", json_number(result, "best"));
    printf("  scores   Oz/best %.3f, (O0-best)/(O0-Oz) ", json_number(result, "ratio"));
    if (isnan(json_number(result, "score"))) {
        printf("undefined: -Oz is no smaller than -O0\n");
    } else {
        printf("%.3f\n", json_number(result, "score"));
    }
    if (result_is_checked(result)) {
        printf("  output   the same as the unoptimised build's\n");
    } else {
        printf("  output   not run: %s\n", result_text(result, "not_run"));
    }
    if (json_number(result, "rejected") > 0) {
        printf("  rejected %.0f smaller candidates, whose output was wrong\n",
               json_number(result, "rejected"));
    }
    char work[64];
    text_print(work, sizeof work, "%.0f steps", json_number(result, "steps"));
    result_print_ending(result, work);
}

void result_print_ending(const cJSON *result, const char *work) {
    SCOPED_BUFFER actions = {0};
    result_write_actions(result, &actions);
    printf("  actions  '%s'\n  state    %s\n", actions.data, result_text(result, "state_id"));
    printf("  tried    %.0f candidates, %s, in %.1f s%s\n", json_number(result, "evaluations"),
           work, json_number(result, "seconds"),
           cJSON_IsTrue(cJSON_GetObjectItem(result, "interrupted")) ? " (interrupted)" : "");
    (void)fflush(stdout);
}

double results_mean_ratio(const cJSON *results) {
    double sum = 0;
    double count = 0;
    for (const cJSON *at = results->child; at; at = at->next) {
        sum += log(json_number(at, "ratio"));
        count++;
    }
    return exp(sum / fmax(count, 1));
}
