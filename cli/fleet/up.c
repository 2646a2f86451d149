// A whole fleet on one host. This process only starts the others, and starts again any that ends.
#include "cli/commands.h"
#include "cli/fleet/daemon.h"
#include "cli/fleet/worker.h"
#include "common/os/clock.h"
#include "common/os/diag.h"
#include "common/os/file.h"
#include "common/os/flags.h"
#include "common/os/host.h"
#include "common/os/signals.h"
#include "common/wire/address.h"

#include <cjson/cJSON.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <optfleet.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICK_MS = 50, JOIN_POLL_MS = 2 };
enum { WORKER, LOGGER, BROKER, DAEMON_COUNT }; // the order in which they stop

typedef struct {
    const char *bind;
    const char *log;
    const char *keys;
    const char *endpoint_file;
    const char *log_format;
    uint64_t workers;
    uint64_t owner;
    const char *folder;
    bool insecure;
    bool allow_unconfined;
    bool verbose;
    argv_t broker_flags;
    argv_t worker_flags;
    argv_t logger_flags;
    char endpoint[ENDPOINT_SIZE]; // as the broker advertises it
    char local[ENDPOINT_SIZE];    // as it is bound
    daemon_t daemons[DAEMON_COUNT];
    const daemon_t *failed; // one that ended before the fleet was whole
} up_t;

// Not PR_SET_PDEATHSIG: that fires when the owner's thread ends, though its process goes on.
static bool should_stop(const up_t *up) {
    return signals_stop_count() > 0 || (up->owner && getppid() != (pid_t)up->owner);
}

static bool should_give_up(void *opaque) {
    up_t *up = opaque;
    for (size_t i = 0; i < DAEMON_COUNT && !up->failed; i++) {
        up->failed = daemon_reap(&up->daemons[i]) ? &up->daemons[i] : NULL;
    }
    return up->failed || should_stop(up);
}

static void begin_command(argv_t *argv, const char *command) {
    SCOPED_TEXT folder = process_own_folder();
    argv_add(argv, "%s/optfleet", folder);
    argv_add(argv, "%s", command);
}

static void end_command(const up_t *up, argv_t *argv, const argv_t *flags) {
    if (up->keys) {
        argv_add(argv, "--keys=%s", up->keys);
    }
    for (size_t i = 0; i < flags->count; i++) {
        argv_add(argv, "%s", flags->words[i]);
    }
    argv_add(argv, "--parent=%d", (int)getpid());
}

// The advertised name need not work from here. A wildcard is reached over loopback.
static void find_local_endpoint(up_t *up, argv_t *broker) {
    text_print(up->local, sizeof up->local, "%s", up->endpoint);
    if (!slice_starts_with(slice_of(up->endpoint), "tcp://")) {
        return;
    }
    const char *port = strrchr(up->endpoint, ':');
    slice_t host = {up->bind, (size_t)(strrchr(up->bind, ':') - up->bind)};
    argv_add(broker, "--bind=%.*s%s", SLICE_ARGS(host), port); // a replacement takes the same port
    if (slice_is(host, "tcp://*") || slice_is(host, "tcp://0.0.0.0") ||
        slice_is(host, "tcp://[::]") || slice_is(host, "tcp://lo")) {
        host = slice_of("tcp://127.0.0.1");
    } else if (!strpbrk(up->bind + strlen("tcp://"), ".[")) {
        return; // an interface, which only the broker can put an address to
    }
    text_print(up->local, sizeof up->local, "%.*s%s", SLICE_ARGS(host), port);
}

// Keys that the broker makes are only in its file.
static const char *target(const up_t *up) {
    return up->endpoint_file ? up->endpoint_file : up->local;
}

static void describe_broker(const up_t *up, argv_t *argv) {
    begin_command(argv, "broker");
    end_command(up, argv, &up->broker_flags);
    if (up->log) {
        argv_add(argv, "--logging");
    }
    if (up->insecure) {
        argv_add(argv, "--insecure");
    }
    if (up->verbose) {
        argv_add(argv, "--verbose");
    }
    if (up->endpoint_file) {
        argv_add(argv, "--endpoint-file=%s", up->endpoint_file);
    }
    argv_add(argv, "--bind=%s", up->bind);
}

static status_t start_broker(up_t *up, err_t *err) {
    argv_t *argv = &up->daemons[BROKER].argv;
    describe_broker(up, argv);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return err_set(err, OPTFLEET_SYSTEM, "cannot make a pipe: %s", strerror(errno));
    }
    status_t status = daemon_start(&up->daemons[BROKER], ends[1], err);
    close(ends[1]);
    ssize_t size = read(ends[0], up->endpoint, sizeof up->endpoint - 1);
    close(ends[0]);
    TRY(status);
    while (size <= 0 && !should_give_up(up)) {
        clock_sleep_ms(JOIN_POLL_MS);
    }
    up->endpoint[strcspn(up->endpoint, "\n")] = '\0';
    find_local_endpoint(up, argv);
    return size > 0 ? OPTFLEET_OK : err_set(err, OPTFLEET_INTERRUPTED, "interrupted");
}

static status_t start_peers(up_t *up, err_t *err) {
    argv_t *argv = &up->daemons[WORKER].argv;
    if (up->workers > 0) {
        TRY(worker_locate(argv, err));
        argv_add(argv, "--connect=%s", target(up));
        argv_add(argv, "--jobs=%" PRIu64, up->workers);
        argv_add(argv, "--drain-timeout=1ms"); // the broker goes too, so there is nobody to hand to
        if (up->allow_unconfined) {
            argv_add(argv, "--allow-unconfined");
        }
        end_command(up, argv, &up->worker_flags);
    }
    argv = &up->daemons[LOGGER].argv;
    if (up->log) {
        begin_command(argv, "logger");
        argv_add(argv, "--connect=%s", target(up));
        argv_add(argv, "--db=%s", up->log);
        end_command(up, argv, &up->logger_flags);
    }
    TRY(daemon_start(&up->daemons[WORKER], -1, err));
    return daemon_start(&up->daemons[LOGGER], -1, err);
}

static status_t await_peers(up_t *up, optfleet_t *fleet, err_t *err) {
    while (!should_give_up(up)) {
        char *text = NULL;
        TRY(optfleet_report(fleet, &text, err));
        cJSON *report = cJSON_Parse(text);
        bool whole =
            (uint64_t)cJSON_GetArraySize(cJSON_GetObjectItem(report, "workers")) >= up->workers &&
            (!up->log || cJSON_IsObject(cJSON_GetObjectItem(report, "logger")));
        cJSON_Delete(report);
        free(text);
        if (whole) {
            return OPTFLEET_OK;
        }
        clock_sleep_ms(JOIN_POLL_MS);
    }
    return err_set(err, OPTFLEET_INTERRUPTED, "interrupted");
}

static status_t start(up_t *up, err_t *err) {
    TRY(start_broker(up, err));
    TRY(start_peers(up, err));
    optfleet_options_t options = {.size = sizeof options,
                                  .endpoint = target(up),
                                  .keys = up->keys,
                                  .interrupt = should_give_up,
                                  .interrupt_context = up};
    optfleet_t *fleet = NULL;
    TRY(optfleet_open(&options, &fleet, err));
    status_t status = await_peers(up, fleet, err);
    optfleet_abandon(&fleet);
    return status;
}

// A daemon that exits has said why, and so has the loader if it could not start. That line should
// be the last, since the owner of a private fleet passes the last one on.
static int explain(const daemon_t *failed) {
    if (WIFEXITED(failed->wait_status) && WEXITSTATUS(failed->wait_status) != 0) {
        return WEXITSTATUS(failed->wait_status) == EXIT_MISUSE ? EXIT_MISUSE : EXIT_FAILURE;
    }
    char end[64];
    process_describe_end(failed->wait_status, end, sizeof end);
    diag("up", "the %s %s while starting", failed->name, end);
    return EXIT_FAILURE;
}

static int serve(up_t *up) {
    err_t err;
    status_t status = start(up, &err);
    if (up->failed) {
        return explain(up->failed);
    }
    if (status != OPTFLEET_OK && !should_stop(up)) {
        diag("up", "%s", err.message);
        return EXIT_FAILURE;
    }
    if (status == OPTFLEET_OK) {
        puts(up->endpoint);
        (void)fflush(stdout);
    }
    while (!should_stop(up)) {
        for (size_t i = 0; i < DAEMON_COUNT; i++) {
            daemon_keep(&up->daemons[i], clock_now_ms());
        }
        clock_sleep_ms(TICK_MS);
    }
    return EXIT_SUCCESS;
}

static int run(up_t *up) {
    signals_become_daemon(0);
    int exit_status = serve(up);
    for (size_t i = 0; i < DAEMON_COUNT; i++) {
        if (!daemon_stop(&up->daemons[i]) && exit_status == EXIT_SUCCESS) {
            diag("up", "the %s did not stop cleanly", up->daemons[i].name);
            exit_status = EXIT_FAILURE;
        }
    }
    if (up->folder) {
        (void)rmdir(up->folder); // the broker has removed its socket
    }
    return exit_status;
}

static status_t check_flags(const up_t *up, err_t *err) {
    if (up->logger_flags.count > 0 && !up->log) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "%s needs a log; name one with --log",
                       up->logger_flags.words[0]);
    }
    return diag_set_format(up->log_format, err);
}

int up_command(int argc, char **argv) {
    up_t up = {.bind = "tcp://127.0.0.1:7455",
               .workers = host_usable_cores(),
               .daemons = {{"worker"}, {"logger"}, {"broker"}}};
    const flag_t flags[] = {
        {"workers", 0, FLAG_NUMBER, &up.workers, "N", "job processes (default: all usable cores)",
         .most = 4096},
        {"bind", 0, FLAG_TEXT, &up.bind, "ENDPOINT",
         .help = "default: tcp://127.0.0.1:7455; port 0 picks a free one"},
        {"log", 0, FLAG_TEXT, &up.log, "DB", .help = "store every step in this SQLite file"},
        {"record", 0, FLAG_WORDS, &up.logger_flags, "WHAT",
         "also store these observations, between commas, or 'compilergym'", .prefix = "--record="},
        {"commit-interval", 0, FLAG_WORDS, &up.logger_flags, "TIME",
         "the logger's wait for more rows (default: none)", .prefix = "--commit-interval="},
        {"batch-rows", 0, FLAG_WORDS, &up.logger_flags, "N",
         "the logger commits once this many rows have come", .prefix = "--batch-rows="},
        {"insecure", 0, FLAG_SWITCH, &up.insecure,
         .help = "allow an address that other hosts can reach; anyone there may use the fleet"},
        {"keys", 0, FLAG_TEXT, &up.keys, "FILE",
         .help = "broker.key from 'optfleet keygen' (default: $OPTFLEET_KEYS)"},
        {"endpoint-file", 0, FLAG_TEXT, &up.endpoint_file, "FILE",
         .help = "write the endpoint here, with new keys unless --keys or --insecure"},
        {"advertise", 0, FLAG_WORDS, &up.broker_flags, "HOST",
         "the name by which peers reach this host (default: its address)",
         .prefix = "--advertise="},
        {"http", 0, FLAG_WORDS, &up.broker_flags, "HOST:PORT", "serve /health, /ready and /metrics",
         .prefix = "--http="},
        {"verbose", 0, FLAG_SWITCH, &up.verbose,
         .help = "a line for each arrival, departure, refusal and failure"},
        DIAG_FLAG(&up.log_format),
        {"cache-mb", 0, FLAG_WORDS, &up.broker_flags, "N",
         "the broker's cache (default: 512; 0: reuse no step)", .prefix = "--cache-mb="},
        {"cache-dir", 0, FLAG_WORDS, &up.broker_flags, "FOLDER",
         "also keep results here, for later fleets", .prefix = "--cache-dir="},
        {"cache-dir-mb", 0, FLAG_WORDS, &up.broker_flags, "N",
         "limit on that folder (default: 4096)", .prefix = "--cache-dir-mb="},
        {"step-timeout", 0, FLAG_WORDS, &up.worker_flags, "TIME",
         "per action (default: 30s, plus 0.5ms per instruction)", .prefix = "--step-timeout="},
        {"memory-mb", 0, FLAG_WORDS, &up.worker_flags, "N",
         "resident memory per job (default: 4096, or its share of 75%)", .prefix = "--memory-mb="},
        {"store-mb", 0, FLAG_WORDS, &up.worker_flags, "N",
         "modules kept per job (default: 512, growing at need to half its memory)",
         .prefix = "--store-mb="},
        {"cpu", 0, FLAG_WORDS, &up.worker_flags, "NAME", "optimise for this CPU (default: generic)",
         .prefix = "--cpu="},
        {"allow-unconfined", 0, FLAG_SWITCH, &up.allow_unconfined,
         .help = "run programs even if the kernel cannot keep them from this user's files"},
        {"owner", 0, FLAG_NUMBER, &up.owner, .most = INT32_MAX},
        {"remove", 0, FLAG_TEXT, .target = &up.folder},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet up",
        .about = "Runs a broker, workers and, with --log, a logger, and replaces any that dies.\n"
                 "Prints the endpoint once all have joined. SIGTERM or Ctrl-C flushes and ends it.",
        .examples = "  optfleet up --workers 8 --log run.db &\n"
                    "  export OPTFLEET_BROKER=tcp://127.0.0.1:7455\n",
        .groups = {flags},
    };
    int exit_status = EXIT_SUCCESS;
    if (flags_parse(&usage, argc, argv, NULL, &exit_status)) {
        err_t err;
        exit_status = check_flags(&up, &err) == OPTFLEET_OK
                          ? run(&up)
                          : flags_misuse(&usage, "%s", err.message);
    }
    argv_release(&up.broker_flags);
    argv_release(&up.worker_flags);
    argv_release(&up.logger_flags);
    return exit_status;
}
