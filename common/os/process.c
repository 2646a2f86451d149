#include "common/os/process.h"

#include "common/os/clock.h"
#include "common/os/file.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RUN_POLL_MS = 50 };
#define RUN_OUTPUT_LIMIT_BYTES (256 * MIB)

void argv_add(argv_t *argv, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    char *word = text_vformat(format, arguments);
    va_end(arguments);
    argv->words = memory_grow(argv->words, &argv->capacity, argv->count + 2, sizeof(char *));
    argv->words[argv->count++] = word;
    argv->words[argv->count] = NULL;
}

void argv_release(argv_t *argv) {
    for (size_t i = 0; i < argv->count; i++) {
        free(argv->words[i]);
    }
    free(argv->words);
    *argv = (argv_t){0};
}

static status_t spawn_in(const char *folder, const argv_t *argv, const int streams[3], pid_t *pid,
                         err_t *err) {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (folder) {
        posix_spawn_file_actions_addchdir_np(&actions, folder);
    }
    for (int fd = 0; fd < 3; fd++) {
        if (streams[fd] < 0) {
            posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
        } else if (streams[fd] != fd) {
            posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
        }
    }
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    int code = posix_spawnp(pid, argv->words[0], &actions, &attributes, argv->words, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (code != 0) {
        return err_set(err, OPTFLEET_SYSTEM, "cannot run %s: %s", argv->words[0], strerror(code));
    }
    return OPTFLEET_OK;
}

status_t process_spawn(const argv_t *argv, const int streams[3], pid_t *pid, err_t *err) {
    return spawn_in(NULL, argv, streams, pid, err);
}

bool process_wait(pid_t pid, int64_t timeout_ms, int *wait_status) {
    int64_t start_ms = clock_now_ms();
    while (true) {
        int status = 0;
        pid_t found = waitpid(pid, &status, WNOHANG);
        // ECHILD: the host program ignores SIGCHLD or has reaped the child itself.
        if (found == pid || (found < 0 && errno == ECHILD)) {
            if (wait_status) {
                *wait_status = status;
            }
            return true;
        }
        int64_t waited_ms = clock_now_ms() - start_ms;
        if (waited_ms >= timeout_ms) {
            return false;
        }
        clock_sleep_ms(waited_ms < 100 ? 1 : 10);
    }
}

int process_stop(pid_t pid, int64_t grace_ms) {
    int wait_status = 0;
    kill(pid, SIGTERM);
    if (!process_wait(pid, grace_ms, &wait_status)) {
        kill(-pid, SIGKILL);
        process_wait(pid, INT64_MAX, &wait_status);
    }
    return wait_status;
}

void process_describe_end(int wait_status, char *text, size_t size) {
    static const char *const NAMES[] = {
        [SIGABRT] = "SIGABRT", [SIGBUS] = "SIGBUS",   [SIGFPE] = "SIGFPE",   [SIGILL] = "SIGILL",
        [SIGKILL] = "SIGKILL", [SIGSEGV] = "SIGSEGV", [SIGTERM] = "SIGTERM", [SIGTRAP] = "SIGTRAP",
    };
    size_t number = (size_t)WTERMSIG(wait_status);
    if (!WIFSIGNALED(wait_status)) {
        text_print(text, size, "exited with status %d", WEXITSTATUS(wait_status));
    } else if (number < COUNT_OF(NAMES) && NAMES[number]) {
        text_print(text, size, "was killed by %s", NAMES[number]);
    } else {
        text_print(text, size, "was killed by signal %zu", number);
    }
}

// Reads both pipes to their ends.
static status_t collect(const char *name, const int fds[2], process_run_t *run, err_t *err) {
    struct pollfd polled[] = {{.fd = fds[0], .events = POLLIN}, {.fd = fds[1], .events = POLLIN}};
    buffer_t *sinks[] = {&run->output, &run->errors};
    int64_t start_ms = clock_now_ms();
    while (polled[0].fd >= 0 || polled[1].fd >= 0) {
        int ready = poll(polled, 2, RUN_POLL_MS);
        if (interrupt_asked(run->interrupt)) {
            return err_set(err, OPTFLEET_INTERRUPTED, "interrupted");
        }
        if (clock_now_ms() - start_ms > run->timeout_ms) {
            return err_set(err, OPTFLEET_OVERLOADED, "%s did not finish in %g s", name,
                           (double)run->timeout_ms / 1000);
        }
        for (size_t i = 0; i < 2 && ready > 0; i++) {
            char chunk[16384];
            ssize_t size = polled[i].revents ? read(polled[i].fd, chunk, sizeof chunk) : -1;
            if (size > 0) {
                buffer_append(sinks[i], chunk, (size_t)size);
            } else if (size == 0) {
                polled[i].fd = -1;
            }
        }
        if (run->output.size + run->errors.size > RUN_OUTPUT_LIMIT_BYTES) {
            return err_set(err, OPTFLEET_OVERLOADED, "%s wrote more than %zu MiB", name,
                           RUN_OUTPUT_LIMIT_BYTES / MIB);
        }
    }
    return OPTFLEET_OK;
}

status_t process_run(const argv_t *argv, process_run_t *run, err_t *err) {
    // Input goes through a file in memory: a pipe could raise SIGPIPE in the host program.
    int input = memfd_create("input", MFD_CLOEXEC);
    int output[2] = {-1, -1};
    int errors[2] = {-1, -1};
    pid_t pid = 0;
    status_t status = OPTFLEET_OK;
    if (input < 0 || !file_write_all(input, run->input) || lseek(input, 0, SEEK_SET) != 0 ||
        pipe2(output, O_CLOEXEC) != 0 || pipe2(errors, O_CLOEXEC) != 0) {
        status =
            err_set(err, OPTFLEET_SYSTEM, "cannot run %s: %s", argv->words[0], strerror(errno));
    } else {
        status = spawn_in(run->folder, argv, (int[]){input, output[1], errors[1]}, &pid, err);
    }
    file_close(input);
    file_close(output[1]);
    file_close(errors[1]);
    if (status == OPTFLEET_OK) {
        status = collect(argv->words[0], (int[]){output[0], errors[0]}, run, err);
        if (status != OPTFLEET_OK) {
            kill(-pid, SIGKILL);
        }
        process_wait(pid, INT64_MAX, &run->wait_status);
    }
    file_close(output[0]);
    file_close(errors[0]);
    return status;
}

char *process_find_in_path(const char *name) {
    for (const char *at = getenv("PATH"); at && *at;) {
        const char *end = strchrnul(at, ':');
        char *path = text_format("%.*s/%s", (int)(end - at), at, name);
        if (end > at && access(path, X_OK) == 0) {
            return path;
        }
        free(path);
        at = *end ? end + 1 : end;
    }
    return NULL;
}

char *process_own_folder(void) {
    static const char ANCHOR = 0;
    Dl_info info;
    struct link_map *object = NULL;
    bool in_library = dladdr1(&ANCHOR, &info, (void **)&object, RTLD_DL_LINKMAP) && object &&
                      object->l_name[0] != '\0';
    char *path = realpath(in_library ? object->l_name : "/proc/self/exe", NULL);
    char *folder = file_folder_of(path ? path : "");
    free(path);
    return folder;
}
