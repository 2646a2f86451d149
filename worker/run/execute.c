#include "worker/run/execute.h"

#include "common/os/clock.h"
#include "common/os/file.h"
#include "worker/run/cleanup.h"
#include "worker/run/confine.h"
#include "worker/run/process_tree.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { INSPECTION_MS = 10, INSPECTIONS_PER_FOLDER = 10 };

executor_t executor_open(const access_t *access, const char *run_folder) {
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_BLOCK, &child, NULL);
    executor_t executor = {signalfd(-1, &child, SFD_CLOEXEC | SFD_NONBLOCK), true};
    // The job may have been pinned when it started the warden. The kernel trims what is too much.
    memset(&executor.cpus, 0xff, sizeof executor.cpus);
    executor.confined = access != NULL;
    executor.ruleset = access ? confine_prepare(access) : -1;
    argv_add(&executor.env, "HOME=%s", run_folder);
    argv_add(&executor.env, "TMPDIR=%s", run_folder);
    return executor;
}

// Children inherit it and start it by their exec, so it counts none of the warden's own work.
static int open_counter(executor_t *executor) {
    struct perf_event_attr event = {
        .type = PERF_TYPE_HARDWARE,
        .size = sizeof event,
        .config = PERF_COUNT_HW_INSTRUCTIONS,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = 1,
        .inherit = 1,
        .enable_on_exec = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
    };
    long fd = executor->counts
                  ? syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC)
                  : -1;
    executor->counts = fd >= 0;
    return (int)fd;
}

// A counter that had to share the hardware has missed some.
static uint64_t close_counter(int fd) {
    struct {
        uint64_t count, enabled_ns, running_ns;
    } got = {0};
    bool whole =
        fd >= 0 && read(fd, &got, sizeof got) == sizeof got && got.running_ns == got.enabled_ns;
    file_close(fd);
    return whole ? got.count : 0;
}

// The words, a null, the environment and a null. The request's own variables win over `defaults`.
static char **split(const exec_request_t *exec_request, char *strings, const argv_t *defaults) {
    size_t count = 0;
    for (size_t at = 0; at < exec_request->bytes; at++) {
        count += strings[at] == '\0';
    }
    char **lists = memory_new(count + 1 + defaults->count, sizeof *lists);
    for (size_t i = 0; i + 1 < count; i++) {
        strings += strlen(strings) + 1;
        lists[i + (i >= exec_request->word_count)] = strings;
    }
    for (size_t i = 0; i < defaults->count; i++) {
        size_t name_bytes = strcspn(defaults->words[i], "=") + 1;
        char **at = lists + exec_request->word_count + 1;
        while (*at && strncmp(*at, defaults->words[i], name_bytes) != 0) {
            at++;
        }
        *at = *at ? *at : defaults->words[i];
    }
    return lists;
}

// What a child shares with the warden until its exec.
typedef struct {
    const executor_t *executor;
    const char *stdin_name;
    char **words;
    char **env;
    volatile int64_t start_ns;
    volatile int error_number;
} launch_t;

// Standard input is opened under confinement, since an earlier command may have made it a link.
static _Noreturn void become_command(launch_t *launch) {
    const int ignored[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(ignored); i++) {
        (void)signal(ignored[i], SIG_DFL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    close(STDIN_FILENO);
    if (setsid() >= 0 && chdir(WARDEN_RUN_FOLDER) == 0 &&
        (!launch->executor->confined || confine_enter(launch->executor->ruleset)) &&
        open(launch->stdin_name, O_RDONLY | O_NONBLOCK) == STDIN_FILENO) {
        launch->start_ns = clock_read_ns(CLOCK_MONOTONIC);
        execvpe(launch->words[0], launch->words, launch->env);
    }
    launch->error_number = errno;
    _exit(EXIT_FAILURE);
}

// Not posix_spawn(), which cannot confine the child. The warden has one thread and no handlers.
static pid_t spawn(launch_t *launch) {
    // NOLINTBEGIN(*vfork,*Vfork,*unsafe-functions): fork() would add to each run's time
    pid_t pid = vfork();
    if (pid == 0) {
        become_command(launch);
    }
    // NOLINTEND(*vfork,*Vfork,*unsafe-functions)
    return pid;
}

// Returns an errno value.
static int start(const executor_t *executor, const exec_request_t *exec_request, char *strings,
                 pid_t *pid, int64_t *start_ns) {
    char **lists = split(exec_request, strings, &executor->env);
    launch_t launch = {executor, strings, lists, lists + exec_request->word_count + 1};
    *pid = spawn(&launch);
    int code = *pid < 0 ? errno : launch.error_number;
    *start_ns = launch.start_ns;
    free((void *)lists);
    return code;
}

static bool streams_overflow(void) {
    struct stat stream;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fstat(fd, &stream) == 0 && (uint64_t)stream.st_size > WARDEN_MOST_OUTPUT_BYTES) {
            return true;
        }
    }
    return false;
}

// RLIMIT_NPROC does not bind root, and RLIMIT_AS would stop a sanitizer, so both are counted here.
static ending_t inspect(const exec_request_t *exec_request, unsigned inspection) {
    process_tree_t process_tree = process_tree_count(WARDEN_MOST_TASKS);
    if (process_tree.tasks > WARDEN_MOST_TASKS) {
        return ENDING_TASKS;
    }
    if (process_tree.resident_bytes > exec_request->memory_mb * MIB) {
        return ENDING_MEMORY;
    }
    if (inspection % INSPECTIONS_PER_FOLDER == 0 &&
        cleanup_measure(WARDEN_RUN_FOLDER, WARDEN_MOST_FOLDER_BYTES) > WARDEN_MOST_FOLDER_BYTES) {
        return ENDING_FOLDER;
    }
    return streams_overflow() ? ENDING_OUTPUT : ENDING_OWN;
}

static uint64_t nanoseconds(struct timeval time) {
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_usec * 1000;
}

// Returns whether the command has ended. Orphans are reaped on the way.
static bool reap(const executor_t *executor, pid_t command, execution_t *execution) {
    struct signalfd_siginfo news;
    while (read(executor->endings, &news, sizeof news) > 0) {
    }
    struct rusage usage;
    int wait_status = 0;
    for (unsigned reaped = 0; reaped < WARDEN_MOST_TASKS; reaped++) {
        pid_t pid = wait4(-1, &wait_status, WNOHANG | __WALL, &usage);
        if (pid == command) {
            execution->wait_status = wait_status;
            execution->cpu_ns = nanoseconds(usage.ru_utime) + nanoseconds(usage.ru_stime);
        }
        if (pid <= 0 || pid == command) {
            return pid == command;
        }
    }
    return false;
}

static ending_t watch(const executor_t *executor, const exec_request_t *exec_request, pid_t command,
                      int64_t start_ns, execution_t *execution) {
    struct pollfd polled[] = {{executor->endings, POLLIN}, {STDIN_FILENO, POLLIN}};
    ending_t ending = ENDING_OWN;
    unsigned inspections = 0;
    for (uint64_t inspected_ms = 0; ending == ENDING_OWN;) {
        poll(polled, COUNT_OF(polled), INSPECTION_MS);
        execution->wall_ns = (uint64_t)(clock_read_ns(CLOCK_MONOTONIC) - start_ns);
        uint64_t elapsed_ms = execution->wall_ns / 1000000;
        if (reap(executor, command, execution)) {
            execution->wall_ns = (uint64_t)(clock_read_ns(CLOCK_MONOTONIC) - start_ns);
            bool cut =
                WIFSIGNALED(execution->wait_status) && WTERMSIG(execution->wait_status) == SIGXFSZ;
            return cut || streams_overflow() ? ENDING_OUTPUT : ENDING_OWN;
        }
        if (polled[1].revents) {
            ending = ENDING_CANCELLED;
        } else if (elapsed_ms >= exec_request->timeout_ms) {
            ending = ENDING_TIME;
        } else if (elapsed_ms - inspected_ms >= INSPECTION_MS) {
            inspected_ms = elapsed_ms;
            ending = inspect(exec_request, ++inspections);
        }
    }
    kill(-command, SIGKILL);
    return ending;
}

execution_t execute(executor_t *executor, const exec_request_t *exec_request, char *strings) {
    int counter = open_counter(executor);
    // The command inherits its CPUs. The warden then steps aside, so that it can still act when the
    // command crowds them.
    sched_setaffinity(0, sizeof exec_request->cpus, &exec_request->cpus);
    execution_t execution = {.started_us = (uint64_t)clock_read_ns(CLOCK_REALTIME) / 1000};
    pid_t command = 0;
    int64_t start_ns = 0;
    execution.error_number = start(executor, exec_request, strings, &command, &start_ns);
    sched_setaffinity(0, sizeof executor->cpus, &executor->cpus);
    execution.ending = execution.error_number
                           ? ENDING_UNSTARTED
                           : watch(executor, exec_request, command, start_ns, &execution);
    process_tree_end();
    execution.instructions = close_counter(counter);
    return execution;
}
