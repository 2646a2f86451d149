#include "client/dataset/install.h"

#include "client/dataset/store.h"
#include "client/util/path.h"
#include "common/os/clock.h"
#include "common/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

enum { LOCK_POLL_MS = 50 };

typedef struct {
    install_job_t job;
    const char *folder;
    const char *work;
    int lock;
} change_t;

status_t install_copy(const install_job_t *job, const char *from, const char *to) {
    SCOPED_BUFFER content = {0};
    TRY(file_read(from, 64 * MIB, &content, job->err));
    TRY(file_make_parents(to, job->err));
    return file_write(to, buffer_slice(&content), job->err);
}

static status_t name_path(install_job_t *job, const char *before, const char *after,
                          const char **path) {
    char *made = NULL;
    TRY(store_path(before, job->entry->name, after, &made, job->err));
    *path = job_text(job, "%s", made);
    free(made);
    return OPTFLEET_OK;
}

// The lock's file is never removed: a waiter would then hold a lock that nobody else can see.
static status_t take_lock(change_t *change) {
    install_job_t *job = &change->job;
    const char *path = NULL;
    TRY(name_path(job, ".", ".lock", &path));
    if (file_make_parents(path, NULL) == OPTFLEET_OK) {
        change->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    }
    for (bool said = false; change->lock < 0 || flock(change->lock, LOCK_EX | LOCK_NB) != 0;
         said = true) {
        if (change->lock < 0 || (errno != EWOULDBLOCK && errno != EINTR)) {
            return err_set(job->err, OPTFLEET_SYSTEM,
                           "cannot lock %s: %s; set OPTFLEET_DATA to a folder that you can write",
                           path, strerror(errno));
        }
        if (!said) {
            job_say(job, "waiting for another process that is working on it");
        }
        clock_sleep_ms(LOCK_POLL_MS);
        TRY(job_check(job));
    }
    return OPTFLEET_OK;
}

static status_t begin(change_t *change) {
    install_job_t *job = &change->job;
    TRY(name_path(job, "", "", &change->folder));
    TRY(name_path(job, ".", ".work", &change->work));
    TRY(name_path(job, ".", ".downloads", &job->downloads));
    job->stage = job_text(job, "%s/stage", change->work);
    job->scratch = job_text(job, "%s/scratch", change->work);
    TRY(take_lock(change));
    TRY(store_remove_tree(change->work, job->err));
    return store_make_folder(job->scratch, job->err);
}

static status_t move(const install_job_t *job, const char *from, const char *to) {
    if (rename(from, to) != 0) {
        return err_set(job->err, OPTFLEET_SYSTEM, "cannot move %s to %s: %s", from, to,
                       strerror(errno));
    }
    return OPTFLEET_OK;
}

static status_t put_in(change_t *change) {
    install_job_t *job = &change->job;
    if (path_exists(change->folder)) {
        return OPTFLEET_OK; // by the process that held the lock
    }
    TRY(store_make_folder(job->stage, job->err));
    origin_t origin = job->entry->origin;
    TRY(origin == ORIGIN_PUBLISHED ? published_install(job)
        : origin == ORIGIN_DEBIAN  ? debian_install(job)
                                   : inst2vec_install(job));
    TRY(move(job, job->stage, change->folder));
    job_say(job, "installed in %s", change->folder);
    return store_remove_tree(job->downloads, job->err);
}

static status_t take_out(change_t *change) {
    install_job_t *job = &change->job;
    TRY(path_exists(change->folder) ? move(job, change->folder, job->stage) : OPTFLEET_OK);
    TRY(store_remove_tree(job->stage, job->err));
    return store_remove_tree(job->downloads, job->err);
}

static status_t while_locked(const entry_t *entry, const optfleet_install_options_t *options,
                             status_t (*work)(change_t *change), err_t *err) {
    change_t change = {.job = {.entry = entry, .options = options, .err = err}, .lock = -1};
    status_t status = begin(&change);
    if (status == OPTFLEET_OK) {
        status = work(&change);
        job_say(&change.job, "%s", ""); // ends a line of progress
        (void)store_remove_tree(change.work, NULL);
    }
    if (change.lock >= 0) {
        flock(change.lock, LOCK_UN); // closing would not do if the host has forked meanwhile
        close(change.lock);
    }
    arena_release(&change.job.arena);
    return status;
}

static bool is_fixed(const entry_t *entry) {
    return entry->origin == ORIGIN_BUNDLED || entry->origin == ORIGIN_GENERATOR;
}

status_t install_dataset(const entry_t *entry, const optfleet_install_options_t *options,
                         err_t *err) {
    char *folder = store_find(entry, NULL);
    bool done = folder || is_fixed(entry);
    free(folder);
    for (size_t i = 0; i < options->from_count && !done; i++) {
        if (!path_exists(options->from[i])) {
            return err_set(err, OPTFLEET_NOT_FOUND, "cannot install %s from %s: %s", entry->name,
                           options->from[i], strerror(errno));
        }
    }
    return done ? OPTFLEET_OK : while_locked(entry, options, put_in, err);
}

status_t install_undo(const entry_t *entry, const optfleet_install_options_t *options, err_t *err) {
    if (is_fixed(entry)) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "%s is part of optfleet, and cannot be removed",
                       entry->name);
    }
    bool borrowed = false;
    SCOPED_TEXT folder = store_find(entry, &borrowed);
    return borrowed ? err_set(err, OPTFLEET_REFUSED,
                              "%s is in CompilerGym's folder %s, which optfleet never writes to; "
                              "remove it with CompilerGym",
                              entry->name, folder)
                    : while_locked(entry, options, take_out, err);
}

status_t install_for_use(const entry_t *entry, const optfleet_install_options_t *options,
                         char **folder, err_t *err) {
    TRY(entry->origin == ORIGIN_PUBLISHED ? install_dataset(entry, options, err) : OPTFLEET_OK);
    return store_require(entry, folder, err);
}
