#include "worker/watch.h"

#include "common/os/process.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/wait.h>

// A longer gap means that the supervisor itself was suspended, and most likely the job with it.
enum { LONGEST_TICK_MS = 500 };

static bool condemn(watch_t *watch, cause_t cause, uint64_t limit) {
    watch->must_die = true;
    watch->cause = cause;
    watch->limit = limit;
    return true;
}

bool watch_tick(watch_t *watch, const slot_t *slot, uint64_t elapsed_ms, uint64_t resident_bytes) {
    if (watch->must_die) {
        return false;
    }
    elapsed_ms = elapsed_ms < LONGEST_TICK_MS ? elapsed_ms : LONGEST_TICK_MS;
    watch->stopped_ms = watch->stopped ? watch->stopped_ms + elapsed_ms : 0;
    if (watch->stopped) {
        return watch->stopped_ms >= WATCH_STOPPED_LIMIT_MS && condemn(watch, CAUSE_LOST, 0);
    }
    uint64_t stage = slot->stage;
    uint64_t limit_ms = slot->limit_ms;
    uint64_t limit_mb = slot->limit_mb;
    watch->running_ms = stage == watch->stage ? watch->running_ms + elapsed_ms : 0;
    watch->stage = stage;
    if (limit_ms == 0) {
        return false;
    }
    if (resident_bytes > limit_mb * MIB) {
        return condemn(watch, CAUSE_MEMORY, limit_mb);
    }
    return watch->running_ms >= limit_ms && condemn(watch, CAUSE_TIME, limit_ms);
}

static bool is_own_fault(int wait_status) {
    int number = WTERMSIG(wait_status);
    if (!WIFSIGNALED(wait_status)) {
        return true;
    }
    return number == SIGSEGV || number == SIGABRT || number == SIGILL || number == SIGTRAP ||
           number == SIGBUS || number == SIGFPE;
}

death_t watch_explain_death(const watch_t *watch, const slot_t *slot, int wait_status,
                            char message[SLOT_MESSAGE_SIZE]) {
    death_t death = {.cause = CAUSE_LOST, .phase = slot->phase};
    // A job that moved on between the verdict and the signal died in a stage that did no wrong.
    bool judged = watch->must_die && watch->cause != CAUSE_LOST;
    bool innocent = slot->phase == PHASE_IDLE || (judged && slot->stage != watch->stage);
    if (!innocent) {
        death.id = slot->item_id;
        death.index = slot->index;
        death.state = slot->state;
        death.limit = watch->limit;
        death.cause = watch->must_die             ? watch->cause
                      : is_own_fault(wait_status) ? CAUSE_CRASH
                                                  : CAUSE_LOST;
    }
    char end[64];
    process_describe_end(wait_status, end, sizeof end);
    if (watch->must_die && watch->cause == CAUSE_TIME) {
        text_print(message, SLOT_MESSAGE_SIZE, "passed the time limit of %g s (--step-timeout)",
                   (double)watch->limit / 1000);
    } else if (watch->must_die && watch->cause == CAUSE_MEMORY) {
        text_print(message, SLOT_MESSAGE_SIZE,
                   "passed the memory limit of %" PRIu64 " MiB (--memory-mb)", watch->limit);
    } else if (death.cause == CAUSE_CRASH) {
        text_print(message, SLOT_MESSAGE_SIZE, "LLVM crashed%s%.400s (the process %s)",
                   slot->message[0] ? ": " : "", slot->message, end);
    } else {
        text_print(message, SLOT_MESSAGE_SIZE, "the process %s", end);
    }
    text_make_line(message);
    death.message = slice_of(message);
    return death;
}
