#include "worker/run/process_tree.h"

#include "common/os/clock.h"
#include "common/os/file.h"
#include "common/os/host.h"

#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_KILLED_AT_ONCE = 1 << 16 };

typedef struct {
    pid_t *at;
    size_t count;
    size_t capacity;
} pids_t;

static void add_listed(pids_t *pids, const char *path) {
    SCOPED_BUFFER listed = {0};
    file_read(path, 16 * MIB, &listed, NULL);
    char *end = NULL;
    for (const char *at = buffer_slice(&listed).data;; at = end) {
        long pid = strtol(at, &end, 10);
        if (pid <= 0) {
            break;
        }
        pids->at = memory_grow(pids->at, &pids->capacity, pids->count + 1, sizeof *pids->at);
        pids->at[pids->count++] = (pid_t)pid;
    }
}

// Returns the number of the process's threads.
static uint64_t add_children(pids_t *pids, pid_t parent) {
    char path[96];
    text_print(path, sizeof path, "/proc/%d/task", (int)parent);
    DIR *tasks = opendir(path);
    if (!tasks) {
        return 0;
    }
    uint64_t threads = 0;
    for (const struct dirent *task = readdir(tasks); task; task = readdir(tasks)) {
        if (task->d_name[0] != '.') {
            text_print(path, sizeof path, "/proc/%d/task/%s/children", (int)parent, task->d_name);
            add_listed(pids, path);
            threads++;
        }
    }
    closedir(tasks);
    return threads;
}

process_tree_t process_tree_count(uint64_t most_tasks) {
    process_tree_t process_tree = {0};
    pids_t pids = {0};
    add_children(&pids, getpid());
    for (size_t i = 0; i < pids.count && process_tree.tasks <= most_tasks; i++) {
        process_tree.resident_bytes += host_resident_bytes(pids.at[i]);
        process_tree.tasks += add_children(&pids, pids.at[i]);
    }
    free(pids.at);
    return process_tree;
}

// Returns whether any child is left.
static bool reap(void) {
    pid_t found = 0;
    while ((found = waitpid(-1, NULL, WNOHANG | __WALL)) > 0) {
    }
    return found == 0 || errno != ECHILD;
}

// A parent is killed before its children are listed, so it can add none. Those of a parent that
// dies at once fall to this process, and to the next round.
void process_tree_end(void) {
    pids_t pids = {0};
    for (unsigned round = 0; reap(); round++) {
        pids.count = 0;
        add_children(&pids, getpid());
        for (size_t i = 0; i < pids.count && i < MOST_KILLED_AT_ONCE; i++) {
            kill(pids.at[i], SIGKILL);
            add_children(&pids, pids.at[i]);
        }
        clock_sleep_ms(round < 8 ? 0 : 1);
    }
    free(pids.at);
}
