// The bare passes of episodes that another benchmark chose.
#include "cli/bench/bench_context.h"
#include "cli/bench/commands.h"
#include "cli/json.h"
#include "common/os/file.h"

#include <stdio.h>

enum { MOST_ACTIONS = 65536 };

static status_t read_script(const cJSON *episodes, size_t *script, workload_t *workload,
                            err_t *err) {
    bool fits = cJSON_IsArray(episodes) && episodes->child;
    size_t count = 0;
    workload->steps = fits ? (uint64_t)cJSON_GetArraySize(episodes->child) : 0;
    for (const cJSON *episode = fits ? episodes->child : NULL; episode; episode = episode->next) {
        for (const cJSON *action = episode->child; action && fits; action = action->next) {
            fits = count < MOST_ACTIONS && cJSON_IsNumber(action) && action->valueint >= 0 &&
                   (size_t)action->valueint < optfleet_action_count();
            if (fits) {
                script[count++] = (size_t)action->valueint;
            }
        }
        fits = fits && count > 0 && count == ++workload->envs * workload->steps;
    }
    workload->script = script;
    return fits ? OPTFLEET_OK
                : err_set(err, OPTFLEET_BAD_ARGUMENT,
                          "episodes are JSON lists of one length, such as [[103, 53], [39, 10]], "
                          "with at most %d action indices in all",
                          MOST_ACTIONS);
}

static status_t print_floor(bench_context_t *bench, err_t *err) {
    int64_t cpu_ns = 0;
    TRY(workload_floor(bench->workload, bench->env, &cpu_ns, err));
    printf("%.9f\n", (double)cpu_ns / 1e9);
    return OPTFLEET_OK;
}

static status_t measure(bench_context_t *bench, char *program, const char *path, size_t *script,
                        err_t *err) {
    SCOPED_BUFFER text = {0};
    status_t status = file_read(path, MIB, &text, err);
    cJSON *episodes = cJSON_Parse(buffer_slice(&text).data);
    status = status == OPTFLEET_OK ? read_script(episodes, script, &bench->workload, err) : status;
    cJSON_Delete(episodes);
    TRY(status);
    TRY(bench_context_take(bench, program, err));
    const char *skipped = cJSON_GetStringValue(cJSON_GetObjectItem(bench->result, "skipped"));
    return skipped ? err_set(err, OPTFLEET_BAD_PROGRAM, "%s", skipped)
                   : bench_context_with_fleet(bench, false, print_floor, err);
}

int bench_floor_command(int argc, char **argv) {
    bench_context_t bench = {.options = {.size = sizeof bench.options}};
    cli_init(&bench.cli, "bench");
    bench.cli.options.endpoint = NULL;
    bench.cli.options.workers = 1;
    const usage_t usage = {
        .command = "optfleet bench floor",
        .operands = "PROGRAM EPISODES",
        .about = "Prints the CPU seconds of the bare LLVMRunPasses calls for some episodes.\n"
                 "EPISODES is a file of JSON with a list of action indices for each.",
        .groups = {bench.cli.source_flags},
    };
    SCOPED_ARGV operands = {0};
    int exit_status = EXIT_SUCCESS;
    bool parsed = flags_parse(&usage, argc, argv, &operands, &exit_status);
    if (parsed && operands.count != 2) {
        exit_status = flags_misuse(&usage, "name a program and a file of episodes");
    } else if (parsed) {
        size_t *script = memory_new(MOST_ACTIONS, sizeof *script);
        err_t err;
        status_t status = measure(&bench, operands.words[0], operands.words[1], script, &err);
        exit_status = cli_report_error(&bench.cli, status, &err);
        bench_context_drop(&bench);
        free(script);
    }
    return cli_finish(&bench.cli, exit_status);
}
