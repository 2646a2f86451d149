#include "client/net/private.h"

#include "client/util/home.h"
#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/os/flags.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

enum { POLL_MS = 50, START_LIMIT_MS = 60000, STOP_GRACE_MS = 30000, LONGEST_TMPDIR = 64 };

struct private_fleet {
    pid_t pid; // 0 once it has ended
    int wait_status;
    char *folder;
    char *endpoint;
    int output;
    int errors;
    buffer_t words; // the latest that it wrote to stderr
};

static status_t make_folder(private_t *fleet, err_t *err) {
    // An ipc path has at most 107 bytes.
    const char *parent = getenv("TMPDIR");
    if (!parent || parent[0] != '/' || strlen(parent) > LONGEST_TMPDIR) {
        parent = "/tmp";
    }
    char *folder = text_format("%s/optfleet-XXXXXX", parent);
    if (!mkdtemp(folder)) {
        free(folder);
        return err_set(err, OPTFLEET_SYSTEM, "cannot make a folder in %s: %s; set TMPDIR", parent,
                       strerror(errno));
    }
    fleet->folder = folder;
    fleet->endpoint = text_format("ipc://%s/broker", folder);
    return OPTFLEET_OK;
}

static void add_arguments(argv_t *argv, const private_t *fleet, const optfleet_options_t *options) {
    argv_add(argv, "up");
    argv_add(argv, "--bind=%s", fleet->endpoint);
    argv_add(argv, "--owner=%d", (int)getpid());
    argv_add(argv, "--remove=%s", fleet->folder);
    argv_add(argv, "--allow-unconfined"); // only its owner can send it programs
    if (options->workers) {
        argv_add(argv, "--workers=%" PRIu64, options->workers);
    }
    if (options->log) {
        argv_add(argv, "--log=%s", options->log);
    }
    if (options->record) {
        argv_add(argv, "--record=%s", options->record);
    }
    if (options->commit_interval_ms) {
        argv_add(argv, "--commit-interval=%" PRIu64 "ms", options->commit_interval_ms);
    }
    if (options->batch_rows) {
        argv_add(argv, "--batch-rows=%" PRIu64, options->batch_rows);
    }
    if (options->cache_mb || options->no_cache) {
        argv_add(argv, "--cache-mb=%" PRIu64, options->no_cache ? 0 : options->cache_mb);
    }
    if (options->cache_dir) {
        argv_add(argv, "--cache-dir=%s", options->cache_dir);
    }
    if (options->cache_dir_mb) {
        argv_add(argv, "--cache-dir-mb=%" PRIu64, options->cache_dir_mb);
    }
    if (options->cpu) {
        argv_add(argv, "--cpu=%s", options->cpu);
    }
}

static status_t spawn(private_t *fleet, const optfleet_options_t *options, err_t *err) {
    char *command = home_find("bin/optfleet");
    if (!command) {
        return err_set(err, OPTFLEET_NOT_FOUND,
                       "cannot find bin/optfleet to start a private fleet; set OPTFLEET_HOME to "
                       "where it is installed, or connect to a broker");
    }
    SCOPED_ARGV argv = {0};
    argv_add(&argv, "%s", command);
    free(command);
    add_arguments(&argv, fleet, options);
    // Neither end blocks: a fleet whose owner is busy loses a message instead of stalling.
    int output[2] = {-1, -1};
    int errors[2] = {-1, -1};
    status_t status =
        pipe2(output, O_CLOEXEC | O_NONBLOCK) == 0 && pipe2(errors, O_CLOEXEC | O_NONBLOCK) == 0
            ? process_spawn(&argv, (int[]){-1, output[1], errors[1]}, &fleet->pid, err)
            : err_set(err, OPTFLEET_SYSTEM, "cannot start a fleet: %s", strerror(errno));
    fleet->output = output[0];
    fleet->errors = errors[0];
    file_close(output[1]);
    file_close(errors[1]);
    return status;
}

static void read_words(private_t *fleet) {
    char chunk[4096];
    for (ssize_t size = 0; (size = read(fleet->errors, chunk, sizeof chunk)) > 0;) {
        if (fleet->words.size > 4 * sizeof chunk) {
            memmove(fleet->words.data, fleet->words.data + fleet->words.size - sizeof chunk,
                    sizeof chunk);
            fleet->words.size = sizeof chunk;
        }
        buffer_append(&fleet->words, chunk, (size_t)size);
    }
}

static slice_t last_line(slice_t text) {
    while (text.size > 0 && text.data[text.size - 1] == '\n') {
        text.size--;
    }
    const char *before = memrchr(text.data, '\n', text.size);
    return before ? (slice_t){before + 1, text.size - (size_t)(before + 1 - text.data)} : text;
}

status_t private_check(private_t *fleet, err_t *err) {
    if (fleet->pid && process_wait(fleet->pid, 0, &fleet->wait_status)) {
        fleet->pid = 0;
    }
    read_words(fleet);
    if (fleet->pid) {
        return OPTFLEET_OK;
    }
    char end[64];
    process_describe_end(fleet->wait_status, end, sizeof end);
    slice_t words = last_line(buffer_slice(&fleet->words));
    bool misused = WIFEXITED(fleet->wait_status) && WEXITSTATUS(fleet->wait_status) == EXIT_MISUSE;
    return err_set(err, misused ? OPTFLEET_BAD_ARGUMENT : OPTFLEET_UNAVAILABLE,
                   "the private fleet %s%s%.*s", end, words.size ? ": " : "", SLICE_ARGS(words));
}

static status_t await_line(private_t *fleet, interrupt_t interrupt, err_t *err) {
    for (int64_t until_ms = clock_now_ms() + START_LIMIT_MS; clock_now_ms() < until_ms;) {
        struct pollfd polled = {.fd = fleet->output, .events = POLLIN};
        if (poll(&polled, 1, POLL_MS) > 0) {
            if (polled.revents & POLLIN) {
                return OPTFLEET_OK;
            }
            clock_sleep_ms(1); // it has closed its end, and is about to exit
        }
        TRY(private_check(fleet, err));
        if (interrupt_asked(interrupt)) {
            return err_set(err, OPTFLEET_INTERRUPTED, "interrupted");
        }
    }
    return err_set(err, OPTFLEET_UNAVAILABLE,
                   "the private fleet did not start in %d s; run 'optfleet up' to see why",
                   START_LIMIT_MS / 1000);
}

static status_t start(private_t *fleet, const optfleet_options_t *options, err_t *err) {
    TRY(make_folder(fleet, err));
    TRY(spawn(fleet, options, err));
    return await_line(fleet, (interrupt_t){options->interrupt, options->interrupt_context}, err);
}

status_t private_start(const optfleet_options_t *options, private_t **fleet, err_t *err) {
    *fleet = memory_new(1, sizeof **fleet);
    (*fleet)->output = (*fleet)->errors = -1;
    status_t status = start(*fleet, options, err);
    if (status != OPTFLEET_OK) {
        private_stop(fleet);
    }
    return status;
}

void private_stop(private_t **fleet) {
    private_t *stopped = *fleet;
    *fleet = NULL;
    if (!stopped) {
        return;
    }
    if (stopped->pid) {
        process_stop(stopped->pid, STOP_GRACE_MS);
    }
    if (stopped->folder) {
        file_remove_folder(stopped->folder);
    }
    file_close(stopped->output);
    file_close(stopped->errors);
    buffer_release(&stopped->words);
    free(stopped->folder);
    free(stopped->endpoint);
    free(stopped);
}

const char *private_endpoint(const private_t *fleet) {
    return fleet->endpoint;
}
