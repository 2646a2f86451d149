// When a waiting call gives up. Slow work is no reason to: workers enforce its limits. Only a
// missing broker, worker or logger is. No clock is used here.
#ifndef CLIENT_NET_WAIT_TIMEOUT_H
#define CLIENT_NET_WAIT_TIMEOUT_H

#include <stdint.h>

typedef enum { MISSING_BROKER, MISSING_WORKER, MISSING_LOGGER, MISSING_NOTHING } missing_t;

// Starts afresh with each wait. A sign of life sets `without_ms` back.
typedef struct {
    int64_t limit_ms;
    int64_t without_ms[MISSING_NOTHING];
} wait_timeout_t;

// Accounts for `elapsed_ms`, and says what has been missing for too long.
static inline missing_t wait_timeout_spend(wait_timeout_t *timeout, int64_t elapsed_ms) {
    // A longer gap means that this process was suspended, and could not have heard anything.
    const int64_t longest_ms = 500;
    missing_t missing = MISSING_NOTHING;
    for (int i = MISSING_NOTHING - 1; i >= 0; i--) {
        timeout->without_ms[i] += elapsed_ms < longest_ms ? elapsed_ms : longest_ms;
        missing = timeout->without_ms[i] >= timeout->limit_ms ? (missing_t)i : missing;
    }
    return missing;
}

#endif
