#include "logger/record/recorder.h"

#include "common/os/clock.h"
#include "common/os/diag.h"
#include "logger/record/harvest.h"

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
    mark_t goal;
} debt_t;

struct recorder {
    const wish_t *wish;
    const link_options_t *peer;
    char *what;
    int wake_fd;
    pthread_t thread;
    bool started;
    atomic_bool stopping;

    // The logger's thread's.
    database_t *database;
    reader_t *reader;
    table_t *debts; // by client
    int64_t retry_ms;
    err_t store_fault;
    err_t told;

    // The recording thread's.
    replay_t replay;
    harvest_t harvest;

    pthread_mutex_t mutex; // guards the rest
    pthread_cond_t changed;
    mark_t stored;
    mark_t end;
    bool has_crop;
    crop_t crop;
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

static void reap(recorder_t *recorder, mark_t from, mark_t end) {
    harvest_t *harvest = &recorder->harvest;
    crop_t crop;
    err_t err = {0};
    harvest->losses = 0;
    harvest->target->fault.status = OPTFLEET_OK;
    status_t status = harvest_next(harvest, from, end, &crop, &err);
    if (status == OPTFLEET_OK && harvest->losses > 0) {
        diag("logger", "%" PRIu64 " states have no row in Observations: %s", harvest->losses,
             harvest->last_loss.message);
    }
    pthread_mutex_lock(&recorder->mutex);
    if (status != OPTFLEET_OK && recorder->fault.status == OPTFLEET_OK && !recorder->stopping) {
        diag("logger", "cannot record observations yet: %s", err.message);
    }
    recorder->fault = status == OPTFLEET_OK ? (err_t){0} : err;
    recorder->has_crop = status == OPTFLEET_OK;
    recorder->crop = crop;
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
        mark_t from = recorder->stored;
        mark_t end = recorder->end;
        if (recorder->has_crop || mark_covers(from, end)) {
            pthread_cond_wait(&recorder->changed, &recorder->mutex);
            continue;
        }
        pthread_mutex_unlock(&recorder->mutex);
        reap(recorder, from, end);
        pthread_mutex_lock(&recorder->mutex);
    }
    pthread_mutex_unlock(&recorder->mutex);
    return NULL;
}

// Adds the row if there is none. With `moves`, it sets the mark; otherwise it reads it.
static status_t keep_mark(recorder_t *recorder, mark_t *mark, bool moves, err_t *err) {
    sqlite3_stmt *statement = NULL;
    TRY(statement_prepare(recorder->database,
                          "INSERT INTO Recordings (what, cursor, episode) VALUES (?1, ?2, ?3) "
                          "ON CONFLICT (what) DO UPDATE SET cursor = iif(?4, ?2, cursor), "
                          "episode = iif(?4, ?3, episode) RETURNING cursor, episode",
                          &statement, err));
    const value_t cells[] = {cell_text(slice_of(recorder->what)), cell_integer(mark->cursor),
                             cell_integer(mark->episode), cell_integer(moves)};
    uint64_t kept[2] = {0};
    status_t status =
        statement_run(recorder->database, statement, cells, COUNT_OF(cells), kept, err);
    sqlite3_finalize(statement);
    *mark = (mark_t){kept[0], kept[1]};
    return status;
}

static status_t set_up(recorder_t *recorder, err_t *err) {
    if (recorder->wish->compilergym) {
        TRY(database_run(recorder->database, GYM_TABLES, err));
    }
    recorder->stored = recorder->end = harvest_end(recorder->reader);
    TRY(reader_check(recorder->reader, err));
    TRY(keep_mark(recorder, &recorder->stored, false, err));
    recorder->replay = (replay_t){.open = open_fleet, .context = recorder};
    TRY(reader_open_own(recorder->database->path, &recorder->replay.reader, err));
    recorder->harvest = (harvest_t){recorder->wish, &recorder->replay, recorder->replay.reader};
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

status_t recorder_start(const wish_t *wish, database_t *database, reader_t *reader,
                        const link_options_t *peer, recorder_t **recorder, err_t *err) {
    *recorder = memory_new(1, sizeof **recorder);
    **recorder = (recorder_t){.wish = wish,
                              .peer = peer,
                              .what = wish_describe(wish),
                              .wake_fd = -1,
                              .database = database,
                              .reader = reader,
                              .debts = table_new(16 * MIB, free),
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
    harvest_release(&stopped->harvest);
    optfleet_abandon(&stopped->replay.fleet);
    reader_close(&stopped->replay.reader);
    crop_release(&stopped->crop);
    table_destroy(&stopped->debts);
    if (stopped->wake_fd >= 0) {
        close(stopped->wake_fd);
    }
    free(stopped->what);
    free(stopped);
}

int recorder_wake_fd(const recorder_t *recorder) {
    return recorder->wake_fd;
}

bool recorder_has_crop(recorder_t *recorder, int64_t now_ms) {
    eventfd_t count = 0;
    eventfd_read(recorder->wake_fd, &count);
    pthread_mutex_lock(&recorder->mutex);
    bool has_crop = recorder->has_crop;
    pthread_mutex_unlock(&recorder->mutex);
    return has_crop && now_ms >= recorder->retry_ms;
}

static status_t store(recorder_t *recorder, err_t *err) {
    database_t *database = recorder->database;
    mark_t mark = recorder->crop.mark;
    TRY(database_run(database, "BEGIN IMMEDIATE", err));
    TRY(crop_store(&recorder->crop, database, err));
    TRY(keep_mark(recorder, &mark, true, err));
    TRY(database_check_in_place(database, err));
    return database_run(database, "COMMIT", err);
}

// While `has_crop` is set, the recording thread leaves the crop alone.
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
    recorder->stored = recorder->crop.mark;
    crop_release(&recorder->crop);
    recorder->has_crop = false;
    pthread_cond_signal(&recorder->changed);
    pthread_mutex_unlock(&recorder->mutex);
}

// A client that never pauses still sees its older rows complete, since a goal stays until it is
// met.
static uint64_t settle(debt_t *debt, uint64_t next, mark_t stored, mark_t end) {
    for (int round = 0; round < 2 && mark_covers(stored, debt->goal); round++) {
        *debt = (debt_t){debt->goal_next, next, end};
    }
    return next > debt->complete ? next - debt->complete : 0;
}

void recorder_report(recorder_t *recorder, message_t *logged) {
    recorder->reader->fault.status = OPTFLEET_OK;
    mark_t end = harvest_end(recorder->reader);
    bool is_known = reader_check(recorder->reader, NULL) == OPTFLEET_OK;
    pthread_mutex_lock(&recorder->mutex);
    recorder->end = is_known ? end : recorder->end;
    mark_t stored = recorder->stored;
    recorder->told = recorder->store_fault.status ? recorder->store_fault : recorder->fault;
    pthread_cond_signal(&recorder->changed);
    pthread_mutex_unlock(&recorder->mutex);
    debt_t *debt = table_get(recorder->debts, logged->name);
    if (!debt) {
        debt = memory_new(1, sizeof *debt);
        table_put(recorder->debts, logged->name, debt, sizeof *debt);
    }
    logged->pending = is_known ? settle(debt, logged->next, stored, end) : logged->next;
    logged->recorded = stored.cursor + stored.episode;
    if (logged->pending && !logged->message.size && recorder->told.status != OPTFLEET_OK) {
        logged->message = slice_of(recorder->told.message);
    }
}
