#include "worker/supervisor.h"

#include "common/os/clock.h"
#include "common/os/diag.h"
#include "common/os/file.h"
#include "common/os/host.h"
#include "common/os/process.h"
#include "common/os/signals.h"
#include "worker/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <llvm-c/ErrorHandling.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TICK_MS = 20, IDLE_RESTART_GAP_MS = 250 };

typedef struct {
    pid_t pid; // 0 while there is none
    slot_t *slot;
    watch_t watch;
    int64_t started_ms;
    int64_t restart_ms;
    death_t death;
    char message[SLOT_MESSAGE_SIZE];
} child_t;

typedef struct {
    const job_options_t *options;
    engine_t *engine;
    child_t *children;
    size_t count;
    char name[17];
} supervisor_t;

// LLVM's handler takes no context.
static slot_t *own_slot;

static void on_fatal_error(const char *reason) {
    text_print(own_slot->message, sizeof own_slot->message, "%s", reason);
    _exit(EXIT_FAILURE);
}

static _Noreturn void become_job(const supervisor_t *supervisor, size_t index, pid_t parent) {
    const child_t *child = &supervisor->children[index];
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) {
        _exit(EXIT_FAILURE);
    }
    // A crashing pass is routine and needs no core file; and if the host runs out of memory, the
    // kernel should take a job before it takes a trainer.
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (score >= 0) {
        file_write_all(score, slice_of("500"));
        close(score);
    }
    own_slot = child->slot;
    LLVMResetFatalErrorHandler();
    LLVMInstallFatalErrorHandler(on_fatal_error);

    char name[48];
    text_print(name, sizeof name, "%s/%zu", supervisor->name, index);
    job_options_t options = *supervisor->options;
    options.name = name;
    err_t err;
    const death_t *death = child->death.message.data ? &child->death : NULL;
    if (job_serve(&options, supervisor->engine, child->slot, death, &err) != OPTFLEET_OK) {
        text_print(child->slot->message, sizeof child->slot->message, "%s", err.message);
        child->slot->give_up = true;
    }
    _exit(EXIT_SUCCESS);
}

static void start(supervisor_t *supervisor, size_t index, int64_t now_ms) {
    child_t *child = &supervisor->children[index];
    memset(child->slot, 0, sizeof *child->slot);
    child->watch = (watch_t){0};
    child->started_ms = now_ms;
    pid_t parent = getpid();
    pid_t pid = fork();
    if (pid == 0) {
        become_job(supervisor, index, parent);
    }
    if (pid < 0) {
        diag("worker", "cannot start a job process, and will try again: %s", strerror(errno));
        child->restart_ms = now_ms + 1000;
        return;
    }
    child->pid = pid;
}

// Notes whether the job has stopped, gone on or ended.
static status_t reap(child_t *child, err_t *err) {
    int wait_status = 0;
    if (waitpid(child->pid, &wait_status, WNOHANG | WUNTRACED | WCONTINUED) != child->pid) {
        return OPTFLEET_OK;
    }
    if (WIFSTOPPED(wait_status) || WIFCONTINUED(wait_status)) {
        child->watch.stopped = WIFSTOPPED(wait_status);
        return OPTFLEET_OK;
    }
    pid_t pid = child->pid;
    child->pid = 0;
    if (child->slot->give_up) {
        return err_set(err, OPTFLEET_REFUSED, "%s", child->slot->message);
    }
    child->death = watch_explain_death(&child->watch, child->slot, wait_status, child->message);
    child->restart_ms = child->death.id ? 0 : child->started_ms + IDLE_RESTART_GAP_MS;
    if (signals_stop_count() == 0) {
        diag("worker", "replacing job process %d: %s", (int)pid, child->message);
    }
    return OPTFLEET_OK;
}

static status_t tick(supervisor_t *supervisor, int64_t now_ms, uint64_t elapsed_ms, err_t *err) {
    for (size_t i = 0; i < supervisor->count; i++) {
        child_t *child = &supervisor->children[i];
        if (child->pid) {
            TRY(reap(child, err));
        }
        if (child->pid) {
            uint64_t resident_bytes = child->slot->limit_ms ? host_resident_bytes(child->pid) : 0;
            if (watch_tick(&child->watch, child->slot, elapsed_ms, resident_bytes)) {
                kill(child->pid, SIGKILL);
            }
        } else if (now_ms >= child->restart_ms && signals_stop_count() == 0) {
            start(supervisor, i, now_ms);
        }
    }
    return OPTFLEET_OK;
}

static size_t signal_all(const supervisor_t *supervisor, int number) {
    size_t running = 0;
    for (size_t i = 0; i < supervisor->count; i++) {
        pid_t pid = supervisor->children[i].pid;
        running += pid && kill(pid, number) == 0;
    }
    return running;
}

// Limits are still enforced while the jobs drain. A second stop signal ends them at once.
static void stop_all(supervisor_t *supervisor, uint64_t drain_ms) {
    signal_all(supervisor, SIGTERM);
    int64_t start_ms = clock_now_ms();
    for (int64_t before_ms = start_ms; before_ms - start_ms < (int64_t)drain_ms &&
                                       signal_all(supervisor, 0) > 0 && signals_stop_count() < 2;) {
        clock_sleep_ms(drain_ms < TICK_MS ? (int64_t)drain_ms : TICK_MS);
        int64_t now_ms = clock_now_ms();
        tick(supervisor, now_ms, (uint64_t)(now_ms - before_ms), NULL);
        before_ms = now_ms;
    }
    signal_all(supervisor, SIGKILL);
    for (size_t i = 0; i < supervisor->count; i++) {
        if (supervisor->children[i].pid) {
            process_wait(supervisor->children[i].pid, INT64_MAX, NULL);
        }
    }
}

// Only there to end the supervisor's sleep.
static void on_child(int number) {
    (void)number;
}

status_t supervisor_run(const job_options_t *options, size_t jobs, engine_t *engine, err_t *err) {
    slot_t *slots =
        mmap(NULL, jobs * sizeof *slots, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (slots == MAP_FAILED) {
        return err_set(err, OPTFLEET_SYSTEM, "cannot map shared memory: %s", strerror(errno));
    }
    supervisor_t supervisor = {.options = options,
                               .engine = engine,
                               .children = memory_new(jobs, sizeof(child_t)),
                               .count = jobs};
    digest_random_hex(supervisor.name, sizeof supervisor.name / 2);
    for (size_t i = 0; i < jobs; i++) {
        supervisor.children[i].slot = &slots[i];
    }
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = on_child, .sa_flags = SA_RESTART}, NULL);

    status_t status = OPTFLEET_OK;
    for (int64_t before_ms = clock_now_ms(); status == OPTFLEET_OK && signals_stop_count() == 0;) {
        int64_t now_ms = clock_now_ms();
        status = tick(&supervisor, now_ms, (uint64_t)(now_ms - before_ms), err);
        before_ms = now_ms;
        clock_sleep_ms(TICK_MS);
    }
    stop_all(&supervisor, status == OPTFLEET_OK ? options->drain_ms : 0);
    free(supervisor.children);
    munmap(slots, jobs * sizeof *slots);
    return status;
}
