#include "broker/disk/cache_process.h"

#include "broker/disk/cache_files.h"
#include "common/base/table.h"
#include "common/os/clock.h"
#include "common/os/file.h"

#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

// Saves are gathered for a moment, since a commit costs far more than a put.
enum { GATHER_MS = 100, BUFFER_MB = 4 };

typedef struct {
    cache_files_t *files;
    buffer_t input;
    buffer_t output;
    buffer_t unsaved; // records, with their keys for states
    int64_t due_ms;   // of the next commit and status; 0 if there is nothing to tell
    digest_t reached; // by the steps of the lookup under way; absent after one that is not stored
    buffer_t scratch;
} process_t;

static digest_t key_of(process_t *process, const cache_record_t *record) {
    buffer_t *text = &process->scratch;
    text->size = 0;
    buffer_append(text, &record->scope, sizeof record->scope);
    buffer_append(text, &record->kind, sizeof record->kind);
    buffer_append(text, &record->state, sizeof record->state);
    buffer_append(text, record->name.data, record->name.size);
    return digest_of(buffer_slice(text));
}

// Lets go of the folder first, so that a broker that does not read holds up no other.
static void send_output(process_t *process) {
    cache_files_unlock(process->files);
    (void)file_write_all(STDIN_FILENO, buffer_slice(&process->output));
    process->output.size = 0;
}

static void commit(process_t *process) {
    if (process->unsaved.size > 0) {
        cache_files_put(process->files, buffer_slice(&process->unsaved));
    }
    process->unsaved.size = 0;
    process->due_ms = 0;
    const char *problem = NULL;
    disk_status_t status = cache_files_status(process->files, &problem);
    cache_record_t record = {RECORD_STATUS, .name = slice_of(problem), .value = TABLE_KEY(status)};
    cache_record_write(&process->output, record, (slice_t){0});
    send_output(process);
}

// A withdrawal takes effect before the next lookup.
static void save(process_t *process, digest_t key, slice_t value) {
    cache_record_write(&process->unsaved, (cache_record_t){.state = key, .value = value},
                       (slice_t){0});
    if (value.size == 0 || process->unsaved.size > BUFFER_MB * MIB) {
        commit(process);
    }
}

static void find(process_t *process, cache_record_t record) {
    record.state = digest_is_set(&record.state) ? record.state : process->reached;
    if (!digest_is_set(&record.state)) {
        return;
    }
    digest_t key = key_of(process, &record);
    bool expiring = false;
    process->scratch.size = 0;
    bool found = cache_files_get(process->files, &key, &process->scratch, &expiring);
    record.value = buffer_slice(&process->scratch);
    if (record.kind == RESULT_STEP) {
        process->reached = (digest_t){0};
        memcpy(&process->reached, record.value.data, slice_head(record.value, DIGEST_BYTES).size);
    }
    if (found) {
        record.op = RECORD_FOUND;
        cache_record_write(&process->output, record, (slice_t){0});
    }
    if (found && expiring) {
        save(process, key, record.value);
    }
}

static void take_input(process_t *process) {
    slice_t rest = buffer_slice(&process->input);
    for (cache_record_t record; cache_record_read(&rest, &record);) {
        if (record.op == RECORD_SAVE) {
            save(process, key_of(process, &record), record.value);
        } else if (record.op == RECORD_FIND) {
            find(process, record);
        } else {
            cache_record_write(&process->output, record, (slice_t){0});
        }
        if (process->output.size > BUFFER_MB * MIB) {
            send_output(process);
        }
    }
    cache_record_keep_rest(&process->input, rest);
    send_output(process);
    process->due_ms = process->due_ms ? process->due_ms : clock_now_ms() + GATHER_MS;
}

// Returns false at the end of the input.
static bool serve(process_t *process) {
    int64_t wait_ms = process->due_ms - clock_now_ms();
    struct pollfd polled = {.fd = STDIN_FILENO, .events = POLLIN};
    if (process->due_ms && (wait_ms <= 0 || poll(&polled, 1, (int)wait_ms) == 0)) {
        commit(process);
    }
    char chunk[65536];
    ssize_t size = read(STDIN_FILENO, chunk, sizeof chunk);
    if (size > 0) {
        buffer_append(&process->input, chunk, (size_t)size);
        take_input(process);
    }
    return size > 0;
}

void cache_process_run(const char *folder, size_t limit_bytes, bool discard) {
    // A signal to the whole job must leave time to save the broker's last results.
    static const int IGNORED[] = {SIGINT, SIGTERM, SIGHUP, SIGPIPE, SIGXFSZ};
    for (size_t i = 0; i < COUNT_OF(IGNORED); i++) {
        (void)signal(IGNORED[i], SIG_IGN);
    }
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); // a crash here means a damaged file
    process_t process = {.files = cache_files_open(folder, limit_bytes, discard)};
    commit(&process);
    while (serve(&process)) {
    }
    commit(&process);
    cache_files_close(&process.files);
    buffer_release(&process.input);
    buffer_release(&process.output);
    buffer_release(&process.unsaved);
    buffer_release(&process.scratch);
}
