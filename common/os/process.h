// Starting, watching and finding programs. Never through a shell, and never by fork(), so that all
// of it is safe inside a host with threads.
#ifndef COMMON_OS_PROCESS_H
#define COMMON_OS_PROCESS_H

#include "common/base/memory.h"

#include <sys/types.h>

// A command line under construction. All zeroes is an empty one.
typedef struct {
    char **words; // ended by a null
    size_t count;
    size_t capacity;
} argv_t;

void argv_add(argv_t *argv, const char *format, ...) PRINTF_LIKE(2);
void argv_release(argv_t *argv);

#define SCOPED_ARGV __attribute__((cleanup(argv_release))) argv_t

// Asked between waits whether to give up. `check` may be null.
typedef struct {
    bool (*check)(void *context);
    void *context;
} interrupt_t;

static inline bool interrupt_asked(interrupt_t interrupt) {
    return interrupt.check && interrupt.check(interrupt.context);
}

// Starts a program in a process group of its own, which a terminal's Ctrl-C does not reach, with
// default signal handling. `streams` become its descriptors 0 to 2; -1 stands for /dev/null.
status_t process_spawn(const argv_t *argv, const int streams[3], pid_t *pid, err_t *err);

// Reaps the child if it has ended, waiting up to `timeout_ms`. `wait_status` may be null.
bool process_wait(pid_t pid, int64_t timeout_ms, int *wait_status);

// Sends SIGTERM, then SIGKILL to the child's group after `grace_ms`. Returns its wait status.
int process_stop(pid_t pid, int64_t grace_ms);

// "exited with status 1", "was killed by SIGSEGV".
void process_describe_end(int wait_status, char *text, size_t size);

typedef struct {
    slice_t input;
    int64_t timeout_ms;
    interrupt_t interrupt;
    const char *folder; // to run in; null: the current one
    buffer_t output;    // these three are results; the caller releases the buffers
    buffer_t errors;
    int wait_status;
} process_run_t;

static inline void process_run_release(process_run_t *run) {
    buffer_release(&run->output);
    buffer_release(&run->errors);
}

#define SCOPED_RUN __attribute__((cleanup(process_run_release))) process_run_t

// Runs a program to its end. Succeeds whatever its exit status.
status_t process_run(const argv_t *argv, process_run_t *run, err_t *err);

// The path of an executable `name` in $PATH as a new string, or null.
char *process_find_in_path(const char *name);

// The folder of the executable or shared library that holds this code, as a new string.
char *process_own_folder(void);

#endif
