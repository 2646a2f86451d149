// Each run plays new episodes three ways in turn: on a fleet that reuses nothing, with the bare
// passes, and on a fleet that has seen them all before.
#include "cli/bench/step.h"

#include "cli/bench/workload.h"
#include "cli/client.h"
#include "cli/json.h"
#include "common/os/clock.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_RUNS = 99, CACHED_FOR_NS = 500000000 };
enum { UNCACHED_RATE, FLEET_US, FLOOR_US, RATIO, CACHED_RATE, FIGURE_COUNT };

static const char *const KEYS[FIGURE_COUNT] = {"uncached_steps_per_second", "fleet_cpu_us_per_step",
                                               "floor_cpu_us_per_step", "cpu_over_floor",
                                               "cached_steps_per_second"};

typedef struct {
    client_t client;
    workload_t workload;
    uint64_t runs;
    bool json;

    // Of the fleet that is open.
    optfleet_program_t *program;
    optfleet_env_t **envs;

    uint64_t instructions;
    double figures[FIGURE_COUNT][MOST_RUNS];
} bench_t;

static int64_t cpu_ns_of(const cJSON *process, const char *key) {
    clockid_t clock = 0;
    pid_t pid = (pid_t)cJSON_GetNumberValue(cJSON_GetObjectItem(process, key));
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

static status_t measure_uncached(bench_t *bench, workload_t workload, size_t run, err_t *err) {
    double steps = (double)(workload.envs * workload.steps);
    int64_t floor_ns = 0;
    int64_t before_ns = 0;
    int64_t after_ns = 0;
    TRY(workload_floor(workload, bench->envs[0], &floor_ns, err));
    TRY(read_fleet_cpu(bench->client.fleet, &before_ns, err));
    int64_t start_ns = clock_read_ns(CLOCK_MONOTONIC);
    TRY(workload_play(workload, bench->envs, bench->program, err));
    int64_t wall_ns = clock_read_ns(CLOCK_MONOTONIC) - start_ns;
    TRY(read_fleet_cpu(bench->client.fleet, &after_ns, err));
    bench->figures[UNCACHED_RATE][run] = steps * 1e9 / (double)wall_ns;
    bench->figures[FLEET_US][run] = (double)(after_ns - before_ns) / 1e3 / steps;
    bench->figures[FLOOR_US][run] = (double)floor_ns / 1e3 / steps;
    bench->figures[RATIO][run] = (double)(after_ns - before_ns) / (double)floor_ns;
    return OPTFLEET_OK;
}

static status_t measure_cached(bench_t *bench, workload_t workload, size_t run, err_t *err) {
    TRY(workload_play(workload, bench->envs, bench->program, err));
    int64_t start_ns = clock_read_ns(CLOCK_MONOTONIC);
    int64_t wall_ns = 0;
    uint64_t steps = 0;
    for (; wall_ns < CACHED_FOR_NS; wall_ns = clock_read_ns(CLOCK_MONOTONIC) - start_ns) {
        TRY(workload_play(workload, bench->envs, bench->program, err));
        steps += workload.envs * workload.steps;
    }
    bench->figures[CACHED_RATE][run] = (double)steps * 1e9 / (double)wall_ns;
    return OPTFLEET_OK;
}

static status_t open_fleet(bench_t *bench, char *path, bool cached, err_t *err) {
    bench->client.cache_mb = cached ? UINT64_MAX : 0;
    TRY(client_open(&bench->client, err));
    TRY(client_load(&bench->client, &path, 1, &bench->program, err));
    optfleet_env_options_t options = {
        .size = sizeof options, .observation = "Autophase", .reward = "IrInstructionCountOz"};
    TRY(optfleet_env_new(bench->client.fleet, &options, &bench->envs[0], err));
    TRY(optfleet_env_reset(bench->envs[0], bench->program, NULL, err));
    bench->instructions = optfleet_env_instructions(bench->envs[0]);
    for (size_t i = 1; i < bench->workload.envs; i++) {
        bench->envs[i] = optfleet_env_fork(bench->envs[0]);
    }
    return OPTFLEET_OK;
}

static status_t measure(bench_t *bench, char *path, size_t run, bool cached, err_t *err) {
    workload_t workload = bench->workload;
    workload.seed += run;
    bench->envs = memory_new(workload.envs, sizeof(optfleet_env_t *));
    status_t status = open_fleet(bench, path, cached, err);
    if (status == OPTFLEET_OK) {
        status = (cached ? measure_cached : measure_uncached)(bench, workload, run, err);
    }
    for (size_t i = 0; i < workload.envs; i++) {
        optfleet_env_destroy(&bench->envs[i]);
    }
    free(bench->envs);
    optfleet_program_destroy(&bench->program);
    optfleet_abandon(&bench->client.fleet);
    return status;
}

static int compare_doubles(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_of(const bench_t *bench, size_t figure) {
    double sorted[MOST_RUNS];
    memcpy(sorted, bench->figures[figure], sizeof sorted);
    qsort(sorted, bench->runs, sizeof(double), compare_doubles);
    return (sorted[(bench->runs - 1) / 2] + sorted[bench->runs / 2]) / 2;
}

static void print_figures(const bench_t *bench, const char *path) {
    if (!bench->json) {
        printf("%s: %" PRIu64 " instructions, median of %" PRIu64 " runs\n", path,
               bench->instructions, bench->runs);
        printf("  uncached  %9.0f steps/s; CPU per step %.0f us, bare passes %.0f us: %.2f times\n",
               median_of(bench, UNCACHED_RATE), median_of(bench, FLEET_US),
               median_of(bench, FLOOR_US), median_of(bench, RATIO));
        printf("  cached    %9.0f steps/s\n", median_of(bench, CACHED_RATE));
        (void)fflush(stdout);
        return;
    }
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "benchmark", path);
    cJSON_AddNumberToObject(json, "instructions", (double)bench->instructions);
    cJSON *samples = cJSON_CreateObject();
    for (size_t i = 0; i < FIGURE_COUNT; i++) {
        cJSON_AddNumberToObject(json, KEYS[i], median_of(bench, i));
        cJSON_AddItemToObject(samples, KEYS[i],
                              cJSON_CreateDoubleArray(bench->figures[i], (int)bench->runs));
    }
    cJSON_AddItemToObject(json, "samples", samples);
    json_print(&json);
}

static status_t run_all(bench_t *bench, const argv_t *paths, err_t *err) {
    for (size_t i = 0; i < paths->count; i++) {
        for (size_t run = 0; run < bench->runs; run++) {
            TRY(measure(bench, paths->words[i], run, false, err));
            TRY(measure(bench, paths->words[i], run, true, err));
        }
        print_figures(bench, paths->words[i]);
    }
    return OPTFLEET_OK;
}

int bench_step_command(int argc, char **argv) {
    bench_t bench = {.workload = {.envs = 64, .steps = 45}, .runs = 5};
    client_init(&bench.client, "bench");
    bench.client.options.endpoint = NULL; // only a private fleet's CPU can be read
    const flag_t flags[] = {
        {"envs", 0, FLAG_NUMBER, &bench.workload.envs, "N", "stepped together (default: 64)",
         .least = 1, .most = 1024},
        {"steps", 0, FLAG_NUMBER, &bench.workload.steps, "N", "in each episode (default: 45)",
         .least = 1, .most = 1000},
        {"runs", 0, FLAG_NUMBER, &bench.runs, "N", "(default: 5)", .least = 1, .most = MOST_RUNS},
        {"seed", 0, FLAG_NUMBER, &bench.workload.seed, "N", .help = "(default: 0)"},
        bench.client.fleet_flags[1],
        {"json", 0, FLAG_SWITCH, &bench.json, .help = "print a line of JSON for each program"},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet bench step",
        .operands = "[PROGRAM...]",
        .about =
            "Times random episodes with Autophase and a reward, on private fleets. Uncached, it\n"
            "sets the CPU of all processes beside that of the bare LLVMRunPasses calls.",
        .examples = "  optfleet bench step builtin-v0/image prog.c\n",
        .groups = {flags, bench.client.source_flags},
    };
    argv_t paths = {0};
    int exit_status = EXIT_SUCCESS;
    err_t err;
    if (flags_parse(&usage, argc, argv, &paths, &exit_status)) {
        if (paths.count == 0) {
            argv_add(&paths, "builtin-v0/image");
        }
        exit_status = client_complain(&bench.client, run_all(&bench, &paths, &err), &err);
    }
    argv_release(&paths);
    return client_finish(&bench.client, exit_status);
}
