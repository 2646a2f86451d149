// Each run plays new episodes three ways in turn: on a fleet that reuses nothing, with the bare
// passes, and on a fleet that has seen them all before.
#include "cli/bench/batch.h"

#include "cli/bench/summary.h"
#include "cli/json.h"
#include "common/os/clock.h"

#include <stdio.h>

enum { CACHED_FOR_NS = 500000000 };
enum { UNCACHED_RATE, FLEET_US, FLOOR_US, RATIO, CACHED_RATE, FIGURE_COUNT };

static const char *const KEYS[FIGURE_COUNT] = {"uncached_steps_per_second", "fleet_cpu_us_per_step",
                                               "floor_cpu_us_per_step", "cpu_over_floor",
                                               "cached_steps_per_second"};

static int64_t cpu_ns_of(const cJSON *process, const char *key) {
    clockid_t clock = 0;
    pid_t pid = (pid_t)json_number(process, key);
    return clock_getcpuclockid(pid, &clock) == 0 ? clock_read_ns(clock) : 0;
}

// Of this client, the broker, the jobs and their one supervisor, with all their threads.
static status_t read_fleet_cpu(optfleet_t *fleet, int64_t *cpu_ns, err_t *err) {
    char *text = NULL;
    TRY(optfleet_report(fleet, &text, err));
    cJSON *report = cJSON_Parse(text);
    const cJSON *workers = cJSON_GetObjectItem(report, "workers");
    *cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) +
              cpu_ns_of(cJSON_GetObjectItem(report, "broker"), "pid") +
              cpu_ns_of(cJSON_GetArrayItem(workers, 0), "supervisor_pid");
    for (const cJSON *worker = workers->child; worker; worker = worker->next) {
        *cpu_ns += cpu_ns_of(worker, "pid");
    }
    cJSON_Delete(report);
    free(text);
    return OPTFLEET_OK;
}

static cJSON *figure_samples(const bench_context_t *bench, size_t figure) {
    return cJSON_GetObjectItem(cJSON_GetObjectItem(bench->result, "samples"), KEYS[figure]);
}

static void note(bench_context_t *bench, size_t figure, double value) {
    cJSON_AddItemToArray(figure_samples(bench, figure), cJSON_CreateNumber(value));
}

static double seconds_since(int64_t start_ns) {
    return (double)(clock_read_ns(CLOCK_MONOTONIC) - start_ns) / 1e9;
}

static status_t time_uncached(bench_context_t *bench, optfleet_env_t **envs, cJSON *row,
                              err_t *err) {
    uint64_t steps = bench->workload.envs * bench->workload.steps;
    int64_t floor_ns = 0;
    int64_t before_ns = 0;
    int64_t after_ns = 0;
    TRY(read_fleet_cpu(bench->cli.fleet, &before_ns, err));
    int64_t start_ns = clock_read_ns(CLOCK_MONOTONIC);
    TRY(workload_play(bench->workload, envs, bench->program, err));
    bench_result_sample(row, start_ns, steps);
    note(bench, UNCACHED_RATE, (double)steps / seconds_since(start_ns));
    TRY(read_fleet_cpu(bench->cli.fleet, &after_ns, err));
    // Only now, since the bare passes run under no limits and the fleet has shown that they end.
    TRY(workload_floor(bench->workload, bench->env, &floor_ns, err));
    note(bench, FLEET_US, (double)(after_ns - before_ns) / 1e3 / (double)steps);
    note(bench, FLOOR_US, (double)floor_ns / 1e3 / (double)steps);
    note(bench, RATIO, (double)(after_ns - before_ns) / (double)floor_ns);
    return OPTFLEET_OK;
}

static status_t time_cached(bench_context_t *bench, optfleet_env_t **envs, cJSON *row, err_t *err) {
    TRY(workload_play(bench->workload, envs, bench->program, err));
    int64_t start_ns = clock_read_ns(CLOCK_MONOTONIC);
    uint64_t steps = 0;
    while (steps == 0 || clock_read_ns(CLOCK_MONOTONIC) - start_ns < CACHED_FOR_NS) {
        TRY(workload_play(bench->workload, envs, bench->program, err));
        steps += bench->workload.envs * bench->workload.steps;
    }
    bench_result_sample(row, start_ns, steps);
    note(bench, CACHED_RATE, (double)steps / seconds_since(start_ns));
    return OPTFLEET_OK;
}

static status_t time_run(bench_context_t *bench, err_t *err) {
    cJSON *row = bench_result_row(bench->result, "batched step", bench->cached);
    optfleet_env_t **envs = memory_new(bench->workload.envs, sizeof(optfleet_env_t *));
    for (size_t i = 0; i < bench->workload.envs; i++) {
        envs[i] = optfleet_env_fork(bench->env);
    }
    status_t status = (bench->cached ? time_cached : time_uncached)(bench, envs, row, err);
    for (size_t i = 0; i < bench->workload.envs; i++) {
        optfleet_env_destroy(&envs[i]);
    }
    free((void *)envs);
    if (bench_context_blames_program(status)) {
        bench_result_fail(row, err->message);
        return OPTFLEET_OK;
    }
    return status;
}

static void add_medians(bench_context_t *bench) {
    for (size_t figure = 0; figure < FIGURE_COUNT; figure++) {
        double values[BENCH_CONTEXT_MOST_RUNS];
        size_t count = 0;
        for (const cJSON *at = figure_samples(bench, figure)->child; at; at = at->next) {
            values[count++] = at->valuedouble;
        }
        cJSON_AddNumberToObject(bench->result, KEYS[figure],
                                statistics_quantile(values, count, 0.5));
    }
}

status_t batch_measure(bench_context_t *bench, err_t *err) {
    cJSON *samples = cJSON_AddObjectToObject(bench->result, "samples");
    for (size_t figure = 0; figure < FIGURE_COUNT; figure++) {
        cJSON_AddArrayToObject(samples, KEYS[figure]);
    }
    uint64_t seed = bench->workload.seed;
    status_t status = OPTFLEET_OK;
    for (size_t turn = 0; turn < 2 * bench->runs && status == OPTFLEET_OK; turn++) {
        bench->workload.seed = seed + turn / 2;
        status = bench_context_with_fleet(bench, turn % 2 == 1, time_run, err);
    }
    bench->workload.seed = seed;
    add_medians(bench);
    return status;
}

void batch_print(const cJSON *result) {
    if (!cJSON_HasObjectItem(result, "samples")) {
        return;
    }
    double medians[FIGURE_COUNT];
    for (size_t figure = 0; figure < FIGURE_COUNT; figure++) {
        medians[figure] = json_number(result, KEYS[figure]);
    }
    printf("  uncached  %9.0f steps/s; CPU per step %.0f us, bare passes %.0f us: %.2f times\n",
           medians[UNCACHED_RATE], medians[FLEET_US], medians[FLOOR_US], medians[RATIO]);
    printf("  cached    %9.0f steps/s\n", medians[CACHED_RATE]);
}
