#include "worker/run/cores.h"

#include "common/os/clock.h"
#include "common/os/file.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    // Read-locked by each job that has timed lately.
    SEASON_BYTE = CPU_SETSIZE + 1,
    // Held while waiting for a core, so that a job which has just had one goes behind.
    TURN_BYTE = CPU_SETSIZE + 3,
    SEASON_MS = 10000,
    TURN_PATIENCE_MS = 1000, // its holder may have been stopped
    RECHECK_MS = 2,          // keeps system calls out of a run of short passes
};

typedef enum { CLAIM_NONE, CLAIM_ALL, CLAIM_SHARED, CLAIM_EXCLUSIVE } claim_t;

struct cores {
    int fd;
    size_t count;
    unsigned cpus[CPU_SETSIZE];  // that this process may use
    unsigned bytes[CPU_SETSIZE]; // of each: the first thread of its core
    cpu_set_t allowed;
    bool pinned;
    claim_t claim;
    int64_t claimed_ms;
    bool in_season;
    int64_t timed_ms;
};

// Every user's workers share the file. It has no content, so there is nothing in it to trust.
static int open_shared(const char *path) {
    int flags = O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int fd = open(path, flags | O_CREAT | O_EXCL, 0600);
    if (fd >= 0) {
        fchmod(fd, 0666);
    }
    return fd >= 0 ? fd : open(path, flags);
}

static unsigned first_thread(unsigned cpu) {
    char path[96];
    text_print(path, sizeof path, "/sys/devices/system/cpu/cpu%u/topology/thread_siblings_list",
               cpu);
    SCOPED_BUFFER list = {0};
    bool known = file_read(path, MIB, &list, NULL) == OPTFLEET_OK && list.size > 0;
    unsigned long first = known ? strtoul(list.data, NULL, 10) : cpu;
    return first < CPU_SETSIZE ? (unsigned)first : cpu;
}

cores_t *cores_open(const char *path) {
    cores_t *cores = memory_new(1, sizeof *cores);
    bool known = sched_getaffinity(0, sizeof cores->allowed, &cores->allowed) == 0;
    cores->fd = known ? open_shared(path ? path : "/dev/shm/optfleet-cores") : -1;
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &cores->allowed)) {
            cores->cpus[cores->count] = cpu;
            cores->bytes[cores->count++] = first_thread(cpu);
        }
    }
    return cores;
}

void cores_close(cores_t **cores) {
    if (*cores) {
        file_close((*cores)->fd);
        free(*cores);
        *cores = NULL;
    }
}

static bool lock(const cores_t *cores, short type, unsigned from, unsigned count) {
    struct flock range = {.l_type = type, .l_start = from, .l_len = count};
    return fcntl(cores->fd, F_OFD_SETLK, &range) == 0;
}

static bool is_season(const cores_t *cores) {
    struct flock range = {.l_type = F_WRLCK, .l_start = SEASON_BYTE, .l_len = 1};
    return cores->in_season ||
           (fcntl(cores->fd, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK);
}

void cores_release(cores_t *cores, int64_t now_ms) {
    if (cores->claim != CLAIM_NONE) {
        lock(cores, F_UNLCK, 0, CPU_SETSIZE);
    }
    cores->timed_ms = cores->claim == CLAIM_EXCLUSIVE ? now_ms : cores->timed_ms;
    cores->claim = CLAIM_NONE;
    // The next claim starts where the scheduler has put the thread, away from other programs' load.
    if (cores->pinned) {
        cores->pinned = sched_setaffinity(0, sizeof cores->allowed, &cores->allowed) != 0;
    }
    if (cores->in_season && now_ms - cores->timed_ms >= SEASON_MS) {
        cores->in_season = !lock(cores, F_UNLCK, SEASON_BYTE, 1);
    }
}

static void pin(cores_t *cores, size_t index, bool whole_core) {
    cpu_set_t chosen;
    CPU_ZERO(&chosen);
    for (size_t i = 0; i < cores->count; i++) {
        if (i == index || (whole_core && cores->bytes[i] == cores->bytes[index])) {
            CPU_SET(cores->cpus[i], &chosen);
        }
    }
    sched_setaffinity(0, sizeof chosen, &chosen);
    cores->pinned = true;
}

// Prefers the core that the thread is on, and a core that nobody else has.
static bool take_one(cores_t *cores, claim_t claim) {
    int present = sched_getcpu();
    size_t first = 0;
    while (first < cores->count && (int)cores->cpus[first] != present) {
        first++;
    }
    size_t tries = claim == CLAIM_SHARED ? 2 * cores->count : cores->count;
    for (size_t i = 0; i < tries; i++) {
        size_t index = (first + i) % cores->count;
        if (lock(cores, i < cores->count ? F_WRLCK : F_RDLCK, cores->bytes[index], 1)) {
            if (claim == CLAIM_SHARED) {
                lock(cores, F_RDLCK, cores->bytes[index], 1);
            }
            pin(cores, index, claim == CLAIM_SHARED);
            cores->claim = claim;
            return true;
        }
    }
    return false;
}

static bool wait_for_one(cores_t *cores, claim_t claim, int64_t patience_ms,
                         interrupt_t interrupt) {
    bool has_turn = false;
    bool taken = false;
    for (int64_t waited_ms = 0;; waited_ms++) {
        has_turn = has_turn || lock(cores, F_WRLCK, TURN_BYTE, 1);
        taken = (has_turn || waited_ms >= TURN_PATIENCE_MS) && take_one(cores, claim);
        if (taken || waited_ms >= patience_ms || interrupt_asked(interrupt)) {
            break;
        }
        clock_sleep_ms(1);
    }
    lock(cores, F_UNLCK, TURN_BYTE, 1);
    return taken;
}

// One lock from the lowest core to the highest, which is on the safe side where some are not ours.
static bool take_all(cores_t *cores) {
    unsigned least = CPU_SETSIZE;
    unsigned most = 0;
    for (size_t i = 0; i < cores->count; i++) {
        least = cores->bytes[i] < least ? cores->bytes[i] : least;
        most = cores->bytes[i] > most ? cores->bytes[i] : most;
    }
    if (!lock(cores, F_RDLCK, least, most - least + 1)) {
        return false;
    }
    cores->claim = CLAIM_ALL;
    return true;
}

void cores_share(cores_t *cores, int64_t now_ms, interrupt_t interrupt) {
    bool computing = cores->claim == CLAIM_ALL || cores->claim == CLAIM_SHARED;
    if (cores->fd < 0 || (computing && now_ms - cores->claimed_ms < RECHECK_MS)) {
        return;
    }
    cores->claimed_ms = now_ms;
    bool season = is_season(cores);
    if (season || cores->claim != CLAIM_ALL) {
        cores_release(cores, now_ms);
        if (season || !take_all(cores)) {
            wait_for_one(cores, CLAIM_SHARED, INT64_MAX, interrupt);
        }
    }
}

bool cores_reserve(cores_t *cores, int64_t now_ms, int64_t patience_ms, interrupt_t interrupt) {
    if (cores->fd < 0) {
        return false;
    }
    cores->timed_ms = now_ms;
    cores_release(cores, now_ms);
    cores->in_season = cores->in_season || lock(cores, F_RDLCK, SEASON_BYTE, 1);
    return wait_for_one(cores, CLAIM_EXCLUSIVE, patience_ms, interrupt);
}
