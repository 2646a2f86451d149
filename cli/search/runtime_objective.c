#include "cli/search/runtime_objective.h"

#include "client/env/run_order.h"
#include "common/os/signals.h"

#include <stdio.h>

bool runtime_objective_is(const char *objective) {
    return slice_is(query_stem(slice_of(objective)), SPACES[SPACE_RUNTIME].name);
}

// The Ctrl-C that ended the search must not end its confirmation. A second one does.
static void on_confirming(void *opaque) {
    cli_t *cli = opaque;
    cli->stops_handled = signals_stop_count();
}

static cJSON *describe(const char *benchmark, const char *objective, const optfleet_env_t *best,
                       const optfleet_runtime_report_t *report) {
    cJSON *result = cJSON_CreateObject();
    cJSON_AddStringToObject(result, "benchmark", benchmark);
    cJSON_AddStringToObject(result, "objective", objective);
    cJSON_AddItemToObject(result, "actions", json_of_actions(best));
    cJSON_AddStringToObject(result, "state_id", optfleet_env_state(best).text);
    const struct {
        const char *key;
        double value;
    } numbers[] = {
        {"initial", report->initial},
        {"baseline", report->baseline},
        {"best", report->best},
        {"ratio", report->speedup},
        {"ratio_low", report->speedup_low},
        {"ratio_high", report->speedup_high},
        {"evaluations", (double)report->evaluations},
        {"rejected", (double)report->rejected},
        {"steps", (double)report->steps},
        {"seconds", (double)report->elapsed_ms / 1000},
    };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        cJSON_AddNumberToObject(result, numbers[i].key, numbers[i].value);
    }
    cJSON_AddBoolToObject(result, "confirmed", report->speedup_low > 1);
    cJSON_AddBoolToObject(result, "output_checked", true);
    cJSON_AddStringToObject(result, "check", "passed");
    cJSON_AddBoolToObject(result, "interrupted", report->interrupted);
    cJSON_AddStringToObject(result, "host", report->host);
    return result;
}

status_t runtime_objective_search(cli_t *cli, optfleet_program_t *program,
                                  const optfleet_search_options_t *options, const char *output,
                                  cJSON **result, err_t *err) {
    order_t order = {.codegen_level = OPTFLEET_CODEGEN_O2 - OPTFLEET_CODEGEN_O0};
    TRY(run_order_read_name(options->objective, &order, err));
    if (order.warmups) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "a search takes runs and codegen_level only");
    }
    optfleet_runtime_search_options_t own = {
        .size = sizeof own,
        .budget_ms = options->budget_ms,
        .max_evaluations = options->max_evaluations,
        .seed = options->seed,
        .unsafe = options->unsafe,
        .codegen = (optfleet_codegen_t)(OPTFLEET_CODEGEN_O0 + order.codegen_level),
        .runs = order.runs,
        .openings = options->openings,
        .opening_count = options->opening_count,
        .confirming = on_confirming,
        .confirming_context = cli,
    };
    optfleet_env_t *best = NULL;
    optfleet_runtime_report_t report = {.size = sizeof report};
    status_t status = optfleet_search_runtime(program, &own, &best, &report, err);
    if (status == OPTFLEET_OK) {
        *result = describe(optfleet_program_name(program), options->objective, best, &report);
        status = output ? cli_save(best, output, err) : OPTFLEET_OK;
    }
    optfleet_env_destroy(&best);
    return status;
}

void runtime_objective_print(const cJSON *result) {
    printf("%s\n", result_text(result, "benchmark"));
    printf("  -O0      %.3f ms\n", 1000 * json_number(result, "initial"));
    printf("  -O3      %.3f ms\n", 1000 * json_number(result, "baseline"));
    printf("  best     %.3f ms, on %s\n", 1000 * json_number(result, "best"),
           result_text(result, "host"));
    if (json_number(result, "ratio") > 1) {
        printf("  O3/best  %.3f (95%%: %.3f to %.3f)%s\n", json_number(result, "ratio"),
               json_number(result, "ratio_low"), json_number(result, "ratio_high"),
               json_number(result, "ratio_low") > 1 ? "" : ", which may be chance");
    } else {
        printf("  O3/best  1: nothing faster than -O3 was found\n");
    }
    char work[64];
    text_print(work, sizeof work, "of which %.0f failed", json_number(result, "rejected"));
    result_print_ending(result, work);
}
