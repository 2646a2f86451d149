#include "logger/command.h"

#include "common/os/clock.h"
#include "common/os/diag.h"
#include "common/os/flags.h"
#include "common/os/signals.h"
#include "common/wire/link.h"
#include "log/page.h"
#include "logger/commit_timer.h"
#include "logger/record/recorder.h"
#include "logger/sink.h"

#include <signal.h>

enum {
    DEFAULT_BATCH_ROWS = 50000,
    MAX_INTERVAL_MS = 30000, // half of what a client waits for progress
    LOCK_WAIT_MS = 1000,     // well under the silence after which the broker gives a logger up
    NAME_BYTES = 8,
};

typedef struct {
    database_t *database;
    sink_t *sink;
    link_t *link;
    reader_t *reader;
    recorder_t *recorder; // null for a lean log
    record_spec_t spec;
    commit_timer_t timer;
    bool failing; // and has said so
} logger_t;

static void send_answer(void *context, const message_t *logged) {
    const logger_t *logger = context;
    message_t answer = *logged;
    if (logger->recorder) {
        recorder_report(logger->recorder, &answer);
    }
    link_send(logger->link, &answer);
}

// A read that fails for a lock goes unanswered, and is asked again.
static void send_page(logger_t *logger, const message_t *read) {
    reader_t *reader = logger->reader;
    message_t page = {MESSAGE_PAGE, .name = read->name, .after = read->after,
                      .cursor = read->after};
    SCOPED_BUFFER lines = {0};
    err_t err;
    reader->fault.status = OPTFLEET_OK;
    page.end = page_end(reader);
    if (page_read(reader, &page.cursor, &lines, &err) == OPTFLEET_OK) {
        page.lines = buffer_slice(&lines);
        link_send(logger->link, &page);
    } else if (sqlite3_errcode(reader->handle) != SQLITE_BUSY) {
        page.message = slice_of(err.message);
        link_send(logger->link, &page);
    }
}

static void commit(logger_t *logger) {
    sink_commit(logger->sink);
    const char *fault = sink_fault(logger->sink);
    if (fault && !logger->failing) {
        diag("logger", "%s (clients keep their rows meanwhile)", fault);
    } else if (!fault && logger->failing) {
        diag("logger", "writing to %s again", logger->database->path);
    }
    logger->failing = fault != NULL;
}

// Handles at most one message. Sets `*drained` if none came.
static status_t handle_next(logger_t *logger, int64_t wait_ms, bool *drained, err_t *err) {
    recorder_t *recorder = logger->recorder;
    packet_t *packet =
        link_receive(logger->link, wait_ms, recorder ? recorder_wake_fd(recorder) : -1);
    status_t status = OPTFLEET_OK;
    *drained = !packet;
    if (packet) {
        status = commit_timer_note(&logger->timer, &packet->message, clock_now_ms(), err);
        if (packet->message.type == MESSAGE_LOG) {
            sink_add(logger->sink, &packet->message);
        } else if (packet->message.type == MESSAGE_READ) {
            send_page(logger, &packet->message);
        }
        packet_release(&packet);
    }
    int64_t now_ms = clock_now_ms();
    bool has_batch = recorder && recorder_has_batch(recorder, now_ms);
    if (commit_timer_end_group(&logger->timer, *drained, now_ms) || has_batch) {
        commit(logger);
    }
    if (has_batch) {
        recorder_store(recorder, now_ms);
    }
    return status;
}

static status_t serve(logger_t *logger, err_t *err) {
    status_t status = OPTFLEET_OK;
    bool drained = false;
    while (status == OPTFLEET_OK && signals_stop_count() == 0) {
        status = handle_next(logger, commit_timer_wait_ms(&logger->timer, clock_now_ms()), &drained,
                             err);
    }
    // What has arrived is stored too, but clients that go on sending cannot hold up the exit.
    int64_t until_ms = clock_now_ms() + COMMIT_TIMER_GROUP_MS;
    for (drained = false; status == OPTFLEET_OK && !drained && clock_now_ms() < until_ms;) {
        status = handle_next(logger, 0, &drained, err);
    }
    commit(logger);
    return status;
}

static status_t run(logger_t *logger, const char *path, const link_options_t *peer, err_t *err) {
    char name[2 * NAME_BYTES + 1];
    digest_random_hex(name, NAME_BYTES);
    database_options_t file = {.path = path, .wait_ms = LOCK_WAIT_MS};
    TRY(database_open(&file, &logger->database, err));
    TRY(sink_new(logger->database, (sink_outlet_t){send_answer, logger}, &logger->sink, err));
    TRY(reader_open_own(path, &logger->reader, err));
    sqlite3_busy_timeout(logger->reader->handle, 0); // the lock may be this very thread's
    link_options_t named = *peer;
    named.name = name;
    TRY(link_open(&named, &logger->link, err));
    if (!record_spec_is_lean(&logger->spec)) {
        TRY(recorder_start(&logger->spec, logger->database, logger->reader, peer, &logger->recorder,
                           err));
    }
    return serve(logger, err);
}

static int run_to_exit(commit_timer_t timer, const record_spec_t *spec, const char *path,
                       link_options_t peer) {
    logger_t logger = {.timer = timer, .spec = *spec};
    err_t err;
    status_t status = run(&logger, path, &peer, &err);
    // The file is whole and free by the time the broker hears goodbye.
    recorder_stop(&logger.recorder);
    reader_close(&logger.reader);
    sink_destroy(&logger.sink);
    database_close(&logger.database);
    link_close(&logger.link);
    if (status != OPTFLEET_OK) {
        diag("logger", "%s", err.message);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}

// Releases `record`.
static status_t read_spec(argv_t *record, record_spec_t *spec, err_t *err) {
    status_t status = OPTFLEET_OK;
    for (size_t i = 0; i < record->count && status == OPTFLEET_OK; i++) {
        status = record_spec_add(spec, record->words[i], err);
    }
    argv_release(record);
    return status;
}

int logger_command(int argc, char **argv) {
    link_options_t peer = {.endpoint = getenv("OPTFLEET_BROKER"), .role = ROLE_LOGGER};
    const char *log_format = NULL;
    const char *path = NULL;
    commit_timer_t timer = {.batch_rows = DEFAULT_BATCH_ROWS};
    uint64_t parent = 0;
    argv_t record = {0};
    const flag_t flags[] = {
        {"connect", 0, FLAG_TEXT, &peer.endpoint, "ENDPOINT",
         .help = "the broker, or its endpoint file (default: $OPTFLEET_BROKER)"},
        {"db", 0, FLAG_TEXT, &path, "DB", .help = "the SQLite file to create or append to"},
        {"record", 0, FLAG_WORDS, &record, "WHAT",
         "also store these observations, between commas, or 'compilergym'", .prefix = ""},
        {"commit-interval", 0, FLAG_DURATION, &timer.interval_ms, "TIME",
         .help = "wait up to this long for more rows before a commit (default: no wait)"},
        {"batch-rows", 0, FLAG_NUMBER, &timer.batch_rows, "N",
         "commit once this many rows have come (default: 50000)", .least = 1, .most = 10000000},
        LINK_KEYS_FLAG(&peer.keys),
        DIAG_FLAG(&log_format),
        {"parent", 0, FLAG_NUMBER, &parent, .most = INT32_MAX},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet logger",
        .about = "Stores every transition of a fleet in SQLite, for a broker run with --logging.\n"
                 "Waits for a broker that is not there yet. SIGTERM commits and ends it.",
        .examples = "  optfleet logger --connect tcp://10.0.0.5:7455 --db run.db\n",
        .groups = {flags},
    };
    int exit_status = EXIT_SUCCESS;
    bool goes_on = flags_parse(&usage, argc, argv, NULL, &exit_status);
    err_t err;
    record_spec_t spec = {0};
    status_t status = read_spec(&record, &spec, &err);
    if (!goes_on) {
        return exit_status;
    }
    if (status != OPTFLEET_OK || diag_set_format(log_format, &err) != OPTFLEET_OK) {
        return flags_misuse(&usage, "%s", err.message);
    }
    if (!peer.endpoint || !peer.endpoint[0]) {
        return flags_misuse(&usage, "name the broker with --connect or $OPTFLEET_BROKER");
    }
    if (!path || !path[0]) {
        return flags_misuse(&usage, "name the log file with --db");
    }
    if (timer.interval_ms > MAX_INTERVAL_MS) {
        return flags_misuse(&usage, "--commit-interval is limited to %ds", MAX_INTERVAL_MS / 1000);
    }
    signals_become_daemon((pid_t)parent);
    (void)signal(SIGXFSZ, SIG_IGN); // a limit on file size is then a failed write like any other
    return run_to_exit(timer, &spec, path, peer);
}
