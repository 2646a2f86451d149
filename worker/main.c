// optfleet-worker, the only executable that links LLVM. `optfleet worker` hands over to it.
#include "common/os/diag.h"
#include "common/os/file.h"
#include "common/os/flags.h"
#include "common/os/host.h"
#include "common/os/signals.h"
#include "common/wire/link.h"
#include "worker/apply.h"
#include "worker/floor.h"
#include "worker/run/confine.h"
#include "worker/run/warden.h"
#include "worker/step/load.h"
#include "worker/step/workspace.h"
#include "worker/supervisor.h"

#include <inttypes.h>
#include <llvm-c/ErrorHandling.h>
#include <stdio.h>
#include <unistd.h>

enum { DEFAULT_MEMORY_MB = 4096, DEFAULT_STORE_MB = 512, DEFAULT_DRAIN_MS = 20000 };

static void on_unusable_cpu(const char *reason) {
    diag("worker", "LLVM cannot use this --cpu (%s); 'llc -mcpu=help' lists the names", reason);
    _exit(EXIT_MISUSE);
}

// Finds a bad --cpu before any job does, and pays for LLVM's lazy set-up once, ahead of the forks.
static status_t warm_up(engine_t *engine, err_t *err) {
    blob_t source = {.name = slice_of("warm-up"),
                     .data = slice_of("define i32 @f(i32 %x) {\n ret i32 %x\n}\n")};
    source.id = digest_of(source.data);
    state_t *state = NULL;
    const char *notice = NULL;
    LLVMInstallFatalErrorHandler(on_unusable_cpu);
    TRY(load_program(engine, &source, 1, &state, &notice, err));
    status_t status = step_take(engine, &state, "simplifycfg", err);
    state_release(&state);
    workspace_clear();
    return status;
}

static status_t print_floor(engine_t *engine, err_t *err) {
    SCOPED_BUFFER frame = {0};
    int64_t cpu_ns = 0;
    status_t status = file_read("/dev/stdin", WIRE_CREDIT_BYTES, &frame, err);
    if (status == OPTFLEET_OK) {
        status = floor_measure(engine, buffer_slice(&frame), &cpu_ns, err);
        printf("%" PRId64 "\n", cpu_ns);
    }
    return status;
}

static uint64_t smaller(uint64_t a, uint64_t b) {
    return a < b ? a : b;
}

static status_t serve(job_options_t options, uint64_t jobs, engine_t *engine, err_t *err) {
    if (!options.memory_mb) {
        uint64_t share_mb = host_usable_memory_bytes() / MIB * 3 / 4 / jobs;
        options.memory_mb = smaller(DEFAULT_MEMORY_MB, share_mb);
    }
    if (!options.store_mb) {
        options.store_mb = smaller(DEFAULT_STORE_MB, options.memory_mb / 4);
        options.spare_store_mb = options.memory_mb / 2 - options.store_mb;
    }
    TRY(warm_up(engine, err));
    return supervisor_run(&options, jobs, engine, err);
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], WARDEN_FLAG) == 0) {
        _exit(warden_main(argv[2]));
    }
    if (argc > 1 && strcmp(argv[1], APPLY_FLAG) == 0) {
        _exit(apply_main(argc - 1, argv + 1));
    }
    job_options_t options = {.endpoint = getenv("OPTFLEET_BROKER"), .drain_ms = DEFAULT_DRAIN_MS};
    const char *log_format = NULL;
    uint64_t jobs = host_usable_cores();
    uint64_t parent = 0;
    const char *cpu = NULL;
    bool measure_floor = false;
    const flag_t flags[] = {
        {"connect", 0, FLAG_TEXT, &options.endpoint, "ENDPOINT",
         .help = "the broker, or its endpoint file (default: $OPTFLEET_BROKER)"},
        {"jobs", 'j', FLAG_NUMBER, &jobs, "N", "job processes (default: all usable cores)",
         .least = 1, .most = 4096},
        {"step-timeout", 0, FLAG_DURATION, &options.timeout_ms, "TIME",
         .help = "per action (default: 30s, plus 0.5ms per instruction)"},
        {"memory-mb", 0, FLAG_NUMBER, &options.memory_mb, "N",
         "resident memory per job (default: 4096, or its share of 75%)", .least = 1,
         .most = 1 << 24},
        {"store-mb", 0, FLAG_NUMBER, &options.store_mb, "N",
         "modules kept per job (default: 512, growing at need to half its memory)", .least = 1,
         .most = 1 << 24},
        {"cpu", 0, FLAG_TEXT, &cpu, "NAME", .help = "optimise for this CPU (default: generic)"},
        {"timing-only", 0, FLAG_SWITCH, &options.timing_only,
         .help = "take the fleet's timed runs, and nothing else"},
        {CONFINE_FLAG, 0, FLAG_SWITCH, &options.allow_unconfined,
         .help = "run programs even if the kernel cannot keep them from this user's files"},
        {"drain-timeout", 0, FLAG_DURATION, &options.drain_ms, "TIME",
         .help = "after SIGTERM, for the work that is running (default: 20s)"},
        LINK_KEYS_FLAG(&options.keys),
        DIAG_FLAG(&log_format),
        {"parent", 0, FLAG_NUMBER, &parent, .most = INT32_MAX},
        {"floor", 0, FLAG_SWITCH, .target = &measure_floor},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet worker",
        .about = "Runs passes for a fleet, in job processes that are replaced when they die.\n"
                 "Waits for a broker that is not there yet. Limits named by a request come first.",
        .examples = "  optfleet worker --connect tcp://10.0.0.5:7455 --jobs 16\n",
        .groups = {flags},
    };
    int exit_status = EXIT_SUCCESS;
    if (!flags_parse(&usage, argc, argv, NULL, &exit_status)) {
        return exit_status;
    }
    if (!options.endpoint && !measure_floor) {
        return flags_misuse(&usage, "name the broker with --connect or $OPTFLEET_BROKER");
    }
    err_t err;
    if (diag_set_format(log_format, &err) != OPTFLEET_OK) {
        return flags_misuse(&usage, "%s", err.message);
    }
    signals_become_daemon((pid_t)parent);
    engine_t *engine = engine_new(cpu);
    status_t status =
        measure_floor ? print_floor(engine, &err) : serve(options, jobs, engine, &err);
    engine_destroy(&engine);
    if (status != OPTFLEET_OK) {
        diag("worker", "%s", err.message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
