#include "cli/bench/bench_context.h"

#include "cli/json.h"
#include "common/os/clock.h"

bool bench_context_blames_program(status_t status) {
    return status == OPTFLEET_BAD_PROGRAM || status == OPTFLEET_NOT_FOUND ||
           status == OPTFLEET_OVERLOADED || status == OPTFLEET_FAILED;
}

static status_t open_fleet(bench_context_t *bench, bool cached, err_t *err) {
    bench->cached = cached;
    bench->opened_ns = clock_read_ns(CLOCK_MONOTONIC);
    bench->cli.cache_mb = cached ? UINT64_MAX : 0;
    return cli_open(&bench->cli, err);
}

static status_t open_env(bench_context_t *bench, err_t *err) {
    bench->program = optfleet_program_new(bench->cli.fleet, bench->source);
    TRY(optfleet_env_new(bench->cli.fleet, &bench->options, &bench->env, err));
    return optfleet_env_reset(bench->env, bench->program, NULL, err);
}

static void close_fleet(bench_context_t *bench) {
    optfleet_env_destroy(&bench->env);
    optfleet_program_destroy(&bench->program);
    optfleet_abandon(&bench->cli.fleet);
}

status_t bench_context_with_fleet(bench_context_t *bench, bool cached, bench_context_task_t task,
                                  err_t *err) {
    status_t status = open_fleet(bench, cached, err);
    status = status == OPTFLEET_OK ? open_env(bench, err) : status;
    status = status == OPTFLEET_OK ? task(bench, err) : status;
    close_fleet(bench);
    return status;
}

status_t bench_context_take(bench_context_t *bench, char *path, err_t *err) {
    bench->result = bench_result_new(path);
    TRY(open_fleet(bench, false, err));
    optfleet_source_options_t options = cli_sources(&bench->cli, &path, 1);
    status_t status = optfleet_source_new(&options, &bench->source, err);
    free((void *)options.inputs);
    status = status == OPTFLEET_OK ? open_env(bench, err) : status;
    if (status == OPTFLEET_OK) {
        cJSON_AddStringToObject(bench->result, "state_id", optfleet_env_state(bench->env).text);
        cJSON_AddNumberToObject(bench->result, "instructions",
                                (double)optfleet_env_instructions(bench->env));
        cJSON_AddNumberToObject(bench->result, "workers",
                                (double)optfleet_worker_count(bench->cli.fleet));
    } else if (bench_context_blames_program(status)) {
        cJSON_AddItemToObject(bench->result, "skipped", json_of_slice(slice_of(err->message)));
        status = OPTFLEET_OK;
    }
    close_fleet(bench);
    return status;
}

void bench_context_drop(bench_context_t *bench) {
    optfleet_source_destroy(&bench->source);
    cJSON_Delete(bench->result);
    bench->result = NULL;
}
