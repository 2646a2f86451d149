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

static cJSON *figure_samples(const rig_t *rig, size_t figure) {
    return cJSON_GetObjectItem(cJSON_GetObjectItem(rig->sheet, "samples"), KEYS[figure]);
}

static void note(rig_t *rig, size_t figure, double value) {
    cJSON_AddItemToArray(figure_samples(rig, figure), cJSON_CreateNumber(value));
}

static double seconds_since(int64_t start_ns) {
    return (double)(clock_read_ns(CLOCK_MONOTONIC) - start_ns) / 1e9;
}

static status_t time_uncached(rig_t *rig, optfleet_env_t **envs, cJSON *row, err_t *err) {
    uint64_t steps = rig->workload.envs * rig->workload.steps;
    int64_t floor_ns = 0;
    int64_t before_ns = 0;
    int64_t after_ns = 0;
    TRY(read_fleet_cpu(rig->client.fleet, &before_ns, err));
    int64_t start_ns = clock_read_ns(CLOCK_MONOTONIC);
    TRY(workload_play(rig->workload, envs, rig->program, err));
    sheet_sample(row, start_ns, steps);
    note(rig, UNCACHED_RATE, (double)steps / seconds_since(start_ns));
    TRY(read_fleet_cpu(rig->client.fleet, &after_ns, err));
    // Only now, since the bare passes run under no limits and the fleet has shown that they end.
    TRY(workload_floor(rig->workload, rig->env, &floor_ns, err));
    note(rig, FLEET_US, (double)(after_ns - before_ns) / 1e3 / (double)steps);
    note(rig, FLOOR_US, (double)floor_ns / 1e3 / (double)steps);
    note(rig, RATIO, (double)(after_ns - before_ns) / (double)floor_ns);
    return OPTFLEET_OK;
}

static status_t time_cached(rig_t *rig, optfleet_env_t **envs, cJSON *row, err_t *err) {
    TRY(workload_play(rig->workload, envs, rig->program, err));
    int64_t start_ns = clock_read_ns(CLOCK_MONOTONIC);
    uint64_t steps = 0;
    while (steps == 0 || clock_read_ns(CLOCK_MONOTONIC) - start_ns < CACHED_FOR_NS) {
        TRY(workload_play(rig->workload, envs, rig->program, err));
        steps += rig->workload.envs * rig->workload.steps;
    }
    sheet_sample(row, start_ns, steps);
    note(rig, CACHED_RATE, (double)steps / seconds_since(start_ns));
    return OPTFLEET_OK;
}

static status_t time_run(rig_t *rig, err_t *err) {
    cJSON *row = sheet_row(rig->sheet, "batched step", rig->cached);
    optfleet_env_t **envs = memory_new(rig->workload.envs, sizeof(optfleet_env_t *));
    for (size_t i = 0; i < rig->workload.envs; i++) {
        envs[i] = optfleet_env_fork(rig->env);
    }
    status_t status = (rig->cached ? time_cached : time_uncached)(rig, envs, row, err);
    for (size_t i = 0; i < rig->workload.envs; i++) {
        optfleet_env_destroy(&envs[i]);
    }
    free((void *)envs);
    if (rig_blames_program(status)) {
        sheet_fail(row, err->message);
        return OPTFLEET_OK;
    }
    return status;
}

static void add_medians(rig_t *rig) {
    for (size_t figure = 0; figure < FIGURE_COUNT; figure++) {
        double values[RIG_MOST_RUNS];
        size_t count = 0;
        for (const cJSON *at = figure_samples(rig, figure)->child; at; at = at->next) {
            values[count++] = at->valuedouble;
        }
        cJSON_AddNumberToObject(rig->sheet, KEYS[figure], samples_quantile(values, count, 0.5));
    }
}

status_t batch_measure(rig_t *rig, err_t *err) {
    cJSON *samples = cJSON_AddObjectToObject(rig->sheet, "samples");
    for (size_t figure = 0; figure < FIGURE_COUNT; figure++) {
        cJSON_AddArrayToObject(samples, KEYS[figure]);
    }
    uint64_t seed = rig->workload.seed;
    status_t status = OPTFLEET_OK;
    for (size_t turn = 0; turn < 2 * rig->runs && status == OPTFLEET_OK; turn++) {
        rig->workload.seed = seed + turn / 2;
        status = rig_with_fleet(rig, turn % 2 == 1, time_run, err);
    }
    rig->workload.seed = seed;
    add_medians(rig);
    return status;
}

void batch_print(const cJSON *sheet) {
    if (!cJSON_HasObjectItem(sheet, "samples")) {
        return;
    }
    double medians[FIGURE_COUNT];
    for (size_t figure = 0; figure < FIGURE_COUNT; figure++) {
        medians[figure] = json_number(sheet, KEYS[figure]);
    }
    printf("  uncached  %9.0f steps/s; CPU per step %.0f us, bare passes %.0f us: %.2f times\n",
           medians[UNCACHED_RATE], medians[FLEET_US], medians[FLOOR_US], medians[RATIO]);
    printf("  cached    %9.0f steps/s\n", medians[CACHED_RATE]);
}
