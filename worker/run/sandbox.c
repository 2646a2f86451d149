#include "worker/run/sandbox.h"

#include "common/base/table.h"
#include "common/os/file.h"
#include "worker/run/cleanup.h"
#include "worker/run/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PULSE_MS = 50, GRACE_MS = 10000, COMPLAINT_BYTES = 16384 };

struct sandbox {
    char *scratch;
    char *run_folder;
    pid_t warden;
    int socket;
    int output;
    int errors;
    bool lost;
};

static status_t start_warden(sandbox_t *sandbox, err_t *err) {
    int ends[2] = {-1, -1};
    sandbox->output = memfd_create("stdout", MFD_CLOEXEC);
    sandbox->errors = memfd_create("stderr", MFD_CLOEXEC);
    if (sandbox->output < 0 || sandbox->errors < 0 ||
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
        return err_set(err, OPTFLEET_SYSTEM, "cannot start a warden: %s", strerror(errno));
    }
    sandbox->socket = ends[0];
    argv_t words = {0};
    argv_add(&words, "/proc/self/exe");
    argv_add(&words, WARDEN_FLAG);
    argv_add(&words, "%s", sandbox->scratch);
    status_t status = process_spawn(&words, (int[]){ends[1], sandbox->output, sandbox->errors},
                                    &sandbox->warden, err);
    argv_release(&words);
    close(ends[1]);
    return status;
}

status_t sandbox_open(sandbox_t **sandbox, err_t *err) {
    const char *parent = getenv("TMPDIR");
    parent = parent && parent[0] == '/' ? parent : "/tmp";
    char *scratch = text_format("%s/optfleet-run-XXXXXX", parent);
    if (!mkdtemp(scratch)) {
        err_format(err, OPTFLEET_SYSTEM,
                   "a worker cannot make a scratch folder in %s: %s; set its $TMPDIR", parent,
                   strerror(errno));
        free(scratch);
        return OPTFLEET_SYSTEM;
    }
    *sandbox = memory_new(1, sizeof **sandbox);
    **sandbox = (sandbox_t){scratch, text_format("%s/" WARDEN_RUN_FOLDER, scratch), 0, -1, -1, -1};
    mkdir((*sandbox)->run_folder, 0700); // the warden's rules are tied to this very folder
    status_t status = start_warden(*sandbox, err);
    if (status != OPTFLEET_OK) {
        sandbox_close(sandbox);
    }
    return status;
}

void sandbox_close(sandbox_t **sandbox) {
    sandbox_t *closed = *sandbox;
    *sandbox = NULL;
    if (!closed) {
        return;
    }
    file_close(closed->socket);
    if (closed->warden && !process_wait(closed->warden, GRACE_MS, NULL)) {
        process_stop(closed->warden, 0);
    }
    cleanup_remove_folder(closed->scratch);
    file_close(closed->output);
    file_close(closed->errors);
    free(closed->scratch);
    free(closed->run_folder);
    free(closed);
}

bool sandbox_is_sound(const sandbox_t *sandbox) {
    return !sandbox->lost && poll(&(struct pollfd){sandbox->socket, POLLIN}, 1, 0) <= 0 &&
           access(sandbox->scratch, W_OK) == 0 && access(sandbox->run_folder, F_OK) == 0;
}

const char *sandbox_scratch(const sandbox_t *sandbox) {
    return sandbox->scratch;
}

const char *sandbox_run_folder(const sandbox_t *sandbox) {
    return sandbox->run_folder;
}

static void add_string(buffer_t *message, const char *text) {
    buffer_append(message, text, strlen(text) + 1);
}

static void add_default(buffer_t *message, const argv_t *env, const char *name, const char *value) {
    for (size_t i = 0; i < env->count; i++) {
        if (slice_starts_with(slice_of(env->words[i]), name)) {
            return;
        }
    }
    if (value) {
        buffer_append_text(message, name);
        add_string(message, value);
    }
}

// A worker's environment may hold secrets, so a command sees only where to find things.
static bool send_exec_request(const sandbox_t *sandbox, const sandbox_command_t *sandbox_command) {
    exec_request_t exec_request = {0, sandbox_command->words->count, sandbox_command->timeout_ms,
                                   sandbox_command->memory_mb};
    sched_getaffinity(0, sizeof exec_request.cpus, &exec_request.cpus);
    SCOPED_BUFFER message = {0};
    buffer_append(&message, &exec_request, sizeof exec_request);
    add_string(&message, sandbox_command->stdin_name ? sandbox_command->stdin_name : "/dev/null");
    const argv_t *lists[] = {sandbox_command->words, sandbox_command->env};
    for (size_t list = 0; list < COUNT_OF(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            add_string(&message, lists[list]->words[i]);
        }
    }
    add_default(&message, sandbox_command->env, "PATH=", getenv("PATH"));
    add_default(&message, sandbox_command->env, "LD_LIBRARY_PATH=", getenv("LD_LIBRARY_PATH"));
    add_default(&message, sandbox_command->env, "LIBRARY_PATH=", getenv("LIBRARY_PATH"));
    exec_request.bytes = message.size - sizeof exec_request;
    memcpy(message.data, &exec_request, sizeof exec_request);
    return file_write_all(sandbox->socket, buffer_slice(&message));
}

static bool empty_stream(int fd) {
    return ftruncate(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0;
}

// Returns false if no answer is coming.
static bool await_answer(const sandbox_t *sandbox, const sandbox_command_t *sandbox_command) {
    bool cancelled = false;
    // Counted in pulses, so that the time for which the whole host was suspended is left out.
    for (uint64_t waited_ms = 0; waited_ms < sandbox_command->timeout_ms + GRACE_MS;
         waited_ms += PULSE_MS) {
        if (poll(&(struct pollfd){sandbox->socket, POLLIN}, 1, PULSE_MS) > 0) {
            return true;
        }
        if (interrupt_asked(sandbox_command->interrupt) && !cancelled) {
            static const exec_request_t NO_WORDS = {0};
            cancelled = file_write_all(sandbox->socket, TABLE_KEY(NO_WORDS));
        }
    }
    return false;
}

execution_t sandbox_run(sandbox_t *sandbox, const sandbox_command_t *sandbox_command) {
    execution_t execution;
    sandbox->lost =
        sandbox->lost || !empty_stream(sandbox->output) || !empty_stream(sandbox->errors) ||
        !send_exec_request(sandbox, sandbox_command) || !await_answer(sandbox, sandbox_command) ||
        recv(sandbox->socket, &execution, sizeof execution, MSG_WAITALL) != sizeof execution;
    return sandbox->lost ? (execution_t){.ending = ENDING_WARDEN_LOST} : execution;
}

digest_t sandbox_digest_file(int fd) {
    struct stat file;
    if (fstat(fd, &file) != 0 || !S_ISREG(file.st_mode)) {
        return (digest_t){{0}};
    }
    // A chain of digests, so that a large output takes no memory.
    char piece[DIGEST_BYTES + 65536];
    digest_t chain = digest_of(slice_of(""));
    ssize_t size = 0;
    for (off_t at = 0;
         (size = pread(fd, piece + DIGEST_BYTES, sizeof piece - DIGEST_BYTES, at)) > 0;
         at += size) {
        memcpy(piece, chain.bytes, DIGEST_BYTES);
        chain = digest_of((slice_t){piece, DIGEST_BYTES + (size_t)size});
    }
    return chain;
}

digest_t sandbox_output(const sandbox_t *sandbox) {
    return sandbox_digest_file(sandbox->output);
}

void sandbox_complaint(const sandbox_t *sandbox, char *line, size_t size) {
    // A sanitizer and a linker each name the cause some lines down.
    static const char *const MARKS[] = {"SUMMARY: ",    "undefined ",      "relocation ",
                                        "cannot find ", "cannot open map", "cannot open output",
                                        "error"};
    char text[COMPLAINT_BYTES];
    ssize_t got = pread(sandbox->errors, text, sizeof text - 1, 0);
    text[got > 0 ? got : 0] = '\0';
    const char *from = NULL;
    for (size_t i = 0; i < COUNT_OF(MARKS) && !from; i++) {
        from = strstr(text, MARKS[i]);
    }
    from = from ? from : text + strspn(text, " \r\n");
    text_print(line, size, "%.*s", (int)strcspn(from, "\n"), from);
    text_make_line(line);
}

// The cure, if a command may have failed for want of a file outside its folder.
static const char *access_hint(const sandbox_command_t *sandbox_command, const char *complaint) {
    bool likely = strstr(complaint, "Permission denied") ||
                  strstr(complaint, "Read-only file system") ||
                  strstr(complaint, "cannot open shared");
    for (size_t i = 1; i < sandbox_command->words->count; i++) {
        const char *word = sandbox_command->words->words[i];
        likely = likely || word[0] == '/' || slice_starts_with(slice_of(word), "-L/");
    }
    return likely && confine_is_possible()
               ? " (files outside inputs need the worker's $OPTFLEET_ALLOW_READ or _WRITE)"
               : "";
}

status_t sandbox_explain(const sandbox_t *sandbox, const sandbox_command_t *sandbox_command,
                         const execution_t *execution, const char *who, err_t *err) {
    char end[64];
    char complaint[300];
    switch (execution->ending) {
    case ENDING_OWN:
        process_describe_end(execution->wait_status, end, sizeof end);
        sandbox_complaint(sandbox, complaint, sizeof complaint);
        return err_set(err, OPTFLEET_FAILED, "%s %s%s%s%s", who, end,
                       access_hint(sandbox_command, complaint), *complaint ? ": " : "", complaint);
    case ENDING_UNSTARTED:
        text_print(complaint, sizeof complaint, "%s", strerror(execution->error_number));
        return err_set(err, OPTFLEET_FAILED, "%s could not be started: %.100s: %s%s", who,
                       sandbox_command->words->words[0], complaint,
                       access_hint(sandbox_command, complaint));
    case ENDING_TIME:
        return err_set(err, OPTFLEET_FAILED, "%s passed the time limit of %g s (timeout_seconds)",
                       who, (double)sandbox_command->timeout_ms / 1000);
    case ENDING_MEMORY:
        return err_set(err, OPTFLEET_FAILED,
                       "%s passed the memory limit of %" PRIu64 " MiB (--memory-mb)", who,
                       sandbox_command->memory_mb);
    case ENDING_OUTPUT:
        return err_set(err, OPTFLEET_FAILED, "%s passed the output limit of %zu MiB", who,
                       WARDEN_MOST_OUTPUT_BYTES / MIB);
    case ENDING_FOLDER:
        return err_set(err, OPTFLEET_FAILED, "%s passed the limit of %zu MiB in its folder", who,
                       WARDEN_MOST_FOLDER_BYTES / MIB);
    case ENDING_TASKS:
        return err_set(err, OPTFLEET_FAILED, "%s passed the limit of %d processes and threads", who,
                       WARDEN_MOST_TASKS);
    case ENDING_WARDEN_LOST:
        return err_set(err, OPTFLEET_FAILED, "the process that watched %s was killed", who);
    case ENDING_CANCELLED:
        break;
    }
    return err_set(err, OPTFLEET_INTERRUPTED, "cancelled");
}
