// The supervisor's judgement of one job process, free of clocks and system calls.
#ifndef WORKER_WATCH_H
#define WORKER_WATCH_H

#include "worker/job/slot.h"

enum { WATCH_STOPPED_LIMIT_MS = 2000 };

// All zeroes for a job that has just started.
typedef struct {
    uint64_t stage;
    uint64_t running_ms; // in that stage
    uint64_t stopped_ms;
    bool stopped; // by a signal; the supervisor keeps this up to date
    bool must_die;
    cause_t cause;
    uint64_t limit;
} watch_t;

// Accounts for `elapsed_ms`. Returns true, once, if the job must be killed.
bool watch_tick(watch_t *watch, const slot_t *slot, uint64_t elapsed_ms, uint64_t resident_bytes);

// What to tell the broker about a job that has ended. The result borrows from `message`.
death_t watch_explain_death(const watch_t *watch, const slot_t *slot, int wait_status,
                            char message[SLOT_MESSAGE_SIZE]);

#endif
