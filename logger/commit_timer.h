// The logger's decisions that depend on time: when a group ends, and when a refusal is final.
#ifndef LOGGER_COMMIT_TIMER_H
#define LOGGER_COMMIT_TIMER_H

#include "common/wire/message.h"

enum {
    COMMIT_TIMER_IDLE_MS = 200, // the longest wait, which bounds how late a stop request is seen
    COMMIT_TIMER_GROUP_MS =
        250, // a group that is never drained still ends, this long after the interval
    COMMIT_TIMER_RETRY_MS = 10000 // twice what a broker takes to notice that a logger has died
};

// All zeroes, but for the two settings, is the start.
typedef struct {
    uint64_t interval_ms; // how long a group waits for more
    uint64_t batch_rows;  // a group ends once it has this many

    bool grouping;
    int64_t group_start_ms;
    uint64_t group_rows;
    bool refused;
    int64_t refused_at_ms;
} commit_timer_t;

// Notes a message from the broker. Fails, in the broker's words, if the logger must end.
status_t commit_timer_note(commit_timer_t *timer, const message_t *message, int64_t now_ms,
                           err_t *err);

// How long to wait for the next message.
int64_t commit_timer_wait_ms(const commit_timer_t *timer, int64_t now_ms);

// Returns true, once, when the group must be committed. `drained`: no message was waiting.
bool commit_timer_end_group(commit_timer_t *timer, bool drained, int64_t now_ms);

#endif
