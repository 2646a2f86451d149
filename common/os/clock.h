// Clocks, for the shells. Logic that depends on time takes it as an argument instead.
#ifndef COMMON_OS_CLOCK_H
#define COMMON_OS_CLOCK_H

#include <stdint.h>
#include <time.h>

// Returns 0 for a clock that is gone, such as that of a process that has ended.
static inline int64_t clock_read_ns(clockid_t clock) {
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline int64_t clock_now_ms(void) {
    return clock_read_ns(CLOCK_MONOTONIC) / 1000000;
}

// A signal may end the sleep early.
static inline void clock_sleep_ms(int64_t ms) {
    nanosleep(&(struct timespec){.tv_sec = ms / 1000, .tv_nsec = ms % 1000 * 1000000}, NULL);
}

#endif
