#include "tests/c/broker/fault_log.h"

#include "client/net/journal.h"
#include "common/os/file.h"
#include "logger/sink.h"

#include <unistd.h>

enum { MOST_CLIENTS = 8, COMMIT_MS = 40, LONGEST_FLUSH_MS = 60000 };

struct fault_log {
    sim_t *sim;
    actor_t *logger;
    char *folder;
    database_t *database;
    sink_t *sink;
    bool has_group;
    actor_t *clients[MOST_CLIENTS];
    journal_t journals[MOST_CLIENTS];
    buffer_t frame;
};

static journal_t *journal_of(fault_log_t *log, actor_t *client) {
    size_t i = 0;
    while (log->clients[i] && log->clients[i] != client) {
        CHECK(++i < MOST_CLIENTS);
    }
    log->clients[i] = client;
    return &log->journals[i];
}

static void on_answer(void *context, const ask_t *ask) {
    if (ask->client->doomed) {
        return;
    }
    const digest_t start = digest_of(TABLE_KEY(ask->item.id));
    declaration_t declaration = {
        {.number = ask->item.id, .benchmark = slice_of("p"), .start = start}};
    row_t row = {.episode = ask->item.id,
                 .state = start,
                 .action = slice_of("a"),
                 .pipeline = slice_of("a"),
                 .next_state = start,
                 .reward = (double)ask->item.id};
    journal_add(journal_of(context, ask->client), &declaration, &row, NULL, 0);
}

static void on_message(void *context, actor_t *actor, const message_t *message) {
    fault_log_t *log = context;
    if (message->type == MESSAGE_LOG) {
        sink_add(log->sink, message);
        log->has_group = true;
    } else if (message->type == MESSAGE_LOGGED) {
        journal_acknowledge(journal_of(log, actor), message, log->sim->now_ms);
    } else if (message->type == MESSAGE_WELCOME) {
        for (size_t i = 0; i < MOST_CLIENTS; i++) {
            if (log->clients[i] == actor) {
                journal_rewind(&log->journals[i]);
            }
        }
    }
}

static void on_tick(void *context) {
    fault_log_t *log = context;
    int64_t now_ms = log->sim->now_ms;
    if (log->has_group && now_ms % COMMIT_MS == 0 && !log->logger->frozen) {
        log->has_group = false;
        sink_commit(log->sink);
    }
    for (size_t i = 0; i < MOST_CLIENTS && log->clients[i]; i++) {
        actor_t *client = log->clients[i];
        message_t header = {.name = slice_of(client->name),
                            .fingerprint = slice_of(SIM_FINGERPRINT)};
        while (client->joined &&
               journal_take(&log->journals[i], header, now_ms, false, &log->frame)) {
            sim_send_bytes(client, buffer_slice(&log->frame));
        }
    }
}

static void send_answer(void *context, const message_t *logged) {
    const fault_log_t *log = context;
    if (log->logger->joined) {
        sim_send(log->logger, logged);
    }
}

static void start_sink(fault_log_t *log) {
    err_t err;
    CHECK_OK(sink_new(log->database, (sink_outlet_t){send_answer, log}, &log->sink, &err), err);
}

fault_log_t *fault_log_new(sim_t *sim) {
    fault_log_t *log = memory_new(1, sizeof *log);
    log->sim = sim;
    log->logger = sim_add(sim, ROLE_LOGGER);
    // In memory if possible: thousands of seeds would otherwise spend their time in fsync().
    log->folder =
        text_format("%s/optfleet-test-XXXXXX", access("/dev/shm", W_OK) == 0 ? "/dev/shm" : "/tmp");
    CHECK(mkdtemp(log->folder));
    char *path = text_format("%s/run.db", log->folder);
    err_t err;
    CHECK_OK(database_open(&(database_options_t){.path = path}, &log->database, &err), err);
    free(path);
    start_sink(log);
    sim->observer = (observer_t){log, on_tick, on_message, on_answer};
    return log;
}

actor_t *fault_log_logger(const fault_log_t *log) {
    return log->logger;
}

void fault_log_kill_logger(fault_log_t *log) {
    sink_destroy(&log->sink);
    start_sink(log);
    log->logger->pid = ++log->sim->last_number;
    sim_reconnect(log->logger);
}

static void check_rows(const fault_log_t *log) {
    sqlite3_stmt *rows = NULL;
    CHECK_EQUAL(sqlite3_prepare_v2(log->database->handle,
                                   "SELECT reward FROM Transitions ORDER BY reward", -1, &rows,
                                   NULL),
                SQLITE_OK);
    for (size_t i = 0; i < log->sim->asks.count; i++) {
        const ask_t *ask = log->sim->asks.at[i];
        if (ask->packet && !ask->client->doomed) {
            CHECK_EQUAL(sqlite3_step(rows), SQLITE_ROW);
            CHECK_EQUAL(sqlite3_column_int64(rows, 0), i + 1);
        }
    }
    CHECK_EQUAL(sqlite3_step(rows), SQLITE_DONE);
    sqlite3_finalize(rows);
}

void fault_log_finish(fault_log_t **log) {
    fault_log_t *ended = *log;
    *log = NULL;
    int64_t until_ms = ended->sim->now_ms + LONGEST_FLUSH_MS;
    for (size_t i = 0; i < MOST_CLIENTS; i++) {
        while (journal_unsaved(&ended->journals[i]) > 0) {
            CHECK(ended->sim->now_ms < until_ms);
            sim_advance(ended->sim, 1);
        }
        journal_release(&ended->journals[i]);
    }
    ended->sim->observer = (observer_t){0};
    sink_destroy(&ended->sink); // so that only what was committed counts
    check_rows(ended);
    database_close(&ended->database);
    file_remove_folder(ended->folder);
    buffer_release(&ended->frame);
    free(ended->folder);
    free(ended);
}
