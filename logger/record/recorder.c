#include "logger/record/recorder.h"

#include "common/os/clock.h"
#include "common/os/diag.h"
#include "logger/record/backfill.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum { RETRY_MS = 500, PATIENCE_MS = 5000 };

// The rows of a client below `goal_next` are complete once the recorder has passed `goal`.
typedef struct {
    uint64_t complete;
    uint64_t goal_next;
    log_offset_t goal;
} backlog_t;

struct recorder {
    const record_spec_t *spec;
    const link_options_t *peer;
    char *what;
    int wake_fd;
    pthread_t thread;
    bool started;
    atomic_bool stopping;

    // The logger's thread's.
    database_t *database;
    reader_t *reader;
    table_t *backlogs; // by client
    int64_t retry_ms;
    err_t store_fault;
    err_t reported;

    // The recording thread's.
    fetcher_t fetcher;
    backfill_t backfill;

    pthread_mutex_t mutex; // guards the rest
    pthread_cond_t changed;
    log_offset_t stored;
    log_offset_t end;
    bool has_batch;
    row_batch_t batch;
    err_t fault;
};

static bool is_stopping(void *recorder) {
    return ((recorder_t *)recorder)->stopping;
}

static status_t open_fleet(void *context, optfleet_t **fleet, err_t *err) {
    const recorder_t *recorder = context;
    optfleet_options_t options = {.size = sizeof options,
                                  .endpoint = recorder->peer->endpoint,
                                  .keys = recorder->peer->keys,
                                  .patience_ms = PATIENCE_MS,
                                  .interrupt = is_stopping,
                                  .interrupt_context = context};
    return optfleet_open(&options, fleet, err);
}

static void compute_batch(recorder_t *recorder, log_offset_t from, log_offset_t end) {
    backfill_t *backfill = &recorder->backfill;
    row_batch_t batch;
    err_t err = {0};
    backfill->missing = 0;
    backfill->target->fault.status = OPTFLEET_OK;
    status_t status = backfill_next(backfill, from, end, &batch, &err);
    if (status == OPTFLEET_OK && backfill->missing > 0) {
        diag("logger", "%" PRIu64 " states have no row in Observations: %s", backfill->missing,
             backfill->last_failure.message);
    }
    pthread_mutex_lock(&recorder->mutex);
    if (status != OPTFLEET_OK && recorder->fault.status == OPTFLEET_OK && !recorder->stopping) {
        diag("logger", "cannot record observations yet: %s", err.message);
    }
    recorder->fault = status == OPTFLEET_OK ? (err_t){0} : err;
    recorder->has_batch = status == OPTFLEET_OK;
    recorder->batch = batch;
    pthread_mutex_unlock(&recorder->mutex);
    eventfd_write(recorder->wake_fd, 1);
    if (status != OPTFLEET_OK && !recorder->stopping) {
        clock_sleep_ms(RETRY_MS);
    }
}

static void *record(void *context) {
    recorder_t *recorder = context;
    pthread_mutex_lock(&recorder->mutex);
    while (!recorder->stopping) {
        log_offset_t from = recorder->stored;
        log_offset_t end = recorder->end;
        if (recorder->has_batch || log_offset_covers(from, end)) {
            pthread_cond_wait(&recorder->changed, &recorder->mutex);
            continue;
        }
        pthread_mutex_unlock(&recorder->mutex);
        compute_batch(recorder, from, end);
        pthread_mutex_lock(&recorder->mutex);
    }
    pthread_mutex_unlock(&recorder->mutex);
    return NULL;
}

static status_t set_up(recorder_t *recorder, err_t *err) {
    if (recorder->spec->compilergym) {
        TRY(database_run(recorder->database, SCHEMA_COMPILERGYM, err));
    }
    recorder->stored = recorder->end = backfill_end(recorder->reader);
    TRY(reader_check(recorder->reader, err));
    TRY(log_offset_keep(recorder->database, recorder->what, &recorder->stored, false, err));
    recorder->fetcher = (fetcher_t){.open = open_fleet, .context = recorder};
    TRY(reader_open_own(recorder->database->path, &recorder->fetcher.reader, err));
    recorder->backfill = (backfill_t){recorder->spec, &recorder->fetcher, recorder->fetcher.reader};
    // Signals are for the logger's own thread.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    recorder->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int code =
        recorder->wake_fd < 0 ? errno : pthread_create(&recorder->thread, NULL, record, recorder);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    recorder->started = code == 0;
    return code ? err_set(err, OPTFLEET_SYSTEM, "cannot start recording: %s", strerror(code))
                : OPTFLEET_OK;
}

status_t recorder_start(const record_spec_t *spec, database_t *database, reader_t *reader,
                        const link_options_t *peer, recorder_t **recorder, err_t *err) {
    *recorder = memory_new(1, sizeof **recorder);
    **recorder = (recorder_t){.spec = spec,
                              .peer = peer,
                              .what = record_spec_describe(spec),
                              .wake_fd = -1,
                              .database = database,
                              .reader = reader,
                              .backlogs = table_new(16 * MIB, free),
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .changed = PTHREAD_COND_INITIALIZER};
    status_t status = set_up(*recorder, err);
    if (status != OPTFLEET_OK) {
        recorder_stop(recorder);
    }
    return status;
}

void recorder_stop(recorder_t **recorder) {
    recorder_t *stopped = *recorder;
    *recorder = NULL;
    if (!stopped) {
        return;
    }
    if (stopped->started) {
        pthread_mutex_lock(&stopped->mutex);
        stopped->stopping = true;
        pthread_cond_signal(&stopped->changed);
        pthread_mutex_unlock(&stopped->mutex);
        pthread_join(stopped->thread, NULL);
    }
    backfill_release(&stopped->backfill);
    optfleet_abandon(&stopped->fetcher.fleet);
    reader_close(&stopped->fetcher.reader);
    row_batch_release(&stopped->batch);
    table_destroy(&stopped->backlogs);
    if (stopped->wake_fd >= 0) {
        close(stopped->wake_fd);
    }
    free(stopped->what);
    free(stopped);
}

int recorder_wake_fd(const recorder_t *recorder) {
    return recorder->wake_fd;
}

bool recorder_has_batch(recorder_t *recorder, int64_t now_ms) {
    eventfd_t count = 0;
    eventfd_read(recorder->wake_fd, &count);
    pthread_mutex_lock(&recorder->mutex);
    bool has_batch = recorder->has_batch;
    pthread_mutex_unlock(&recorder->mutex);
    return has_batch && now_ms >= recorder->retry_ms;
}

static status_t store(recorder_t *recorder, err_t *err) {
    database_t *database = recorder->database;
    log_offset_t offset = recorder->batch.offset;
    TRY(database_begin(database, err));
    TRY(row_batch_store(&recorder->batch, database, err));
    TRY(log_offset_keep(recorder->database, recorder->what, &offset, true, err));
    TRY(database_check_in_place(database, err));
    return database_commit(database, err);
}

// While `has_batch` is set, the recording thread leaves the batch alone.
void recorder_store(recorder_t *recorder, int64_t now_ms) {
    bool was_failing = recorder->store_fault.status != OPTFLEET_OK;
    if (store(recorder, &recorder->store_fault) != OPTFLEET_OK) {
        database_roll_back(recorder->database);
        recorder->retry_ms = now_ms + RETRY_MS;
        if (!was_failing) {
            diag("logger", "%s (observations wait meanwhile)", recorder->store_fault.message);
        }
        return;
    }
    recorder->store_fault.status = OPTFLEET_OK;
    pthread_mutex_lock(&recorder->mutex);
    recorder->stored = recorder->batch.offset;
    row_batch_release(&recorder->batch);
    recorder->has_batch = false;
    pthread_cond_signal(&recorder->changed);
    pthread_mutex_unlock(&recorder->mutex);
}

// A client that never pauses still sees its older rows complete, since a goal stays until it is
// met.
static uint64_t count_pending(backlog_t *backlog, uint64_t next, log_offset_t stored,
                              log_offset_t end) {
    for (int round = 0; round < 2 && log_offset_covers(stored, backlog->goal); round++) {
        *backlog = (backlog_t){backlog->goal_next, next, end};
    }
    return next > backlog->complete ? next - backlog->complete : 0;
}

void recorder_report(recorder_t *recorder, message_t *logged) {
    recorder->reader->fault.status = OPTFLEET_OK;
    log_offset_t end = backfill_end(recorder->reader);
    bool is_known = reader_check(recorder->reader, NULL) == OPTFLEET_OK;
    pthread_mutex_lock(&recorder->mutex);
    recorder->end = is_known ? end : recorder->end;
    log_offset_t stored = recorder->stored;
    recorder->reported = recorder->store_fault.status ? recorder->store_fault : recorder->fault;
    pthread_cond_signal(&recorder->changed);
    pthread_mutex_unlock(&recorder->mutex);
    backlog_t *backlog = table_get(recorder->backlogs, logged->name);
    if (!backlog) {
        backlog = memory_new(1, sizeof *backlog);
        table_put(recorder->backlogs, logged->name, backlog, sizeof *backlog);
    }
    logged->pending = is_known ? count_pending(backlog, logged->next, stored, end) : logged->next;
    logged->recorded = stored.cursor + stored.episode;
    if (logged->pending && !logged->message.size && recorder->reported.status != OPTFLEET_OK) {
        logged->message = slice_of(recorder->reported.message);
    }
}
