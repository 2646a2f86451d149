#include "python/binding/gate.h"

#include "common/os/file.h"

#include <sys/eventfd.h>
#include <time.h>

enum { ASIDE_NS = 50 * 1000 * 1000, NS_PER_SECOND = 1000 * 1000 * 1000 };

bool gate_init(gate_t *gate) {
    *gate = (gate_t){.mutex = PTHREAD_MUTEX_INITIALIZER,
                     .changed = PTHREAD_COND_INITIALIZER,
                     .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    return gate->wake_fd >= 0;
}

void gate_close_descriptor(gate_t *gate) {
    pthread_mutex_lock(&gate->mutex);
    file_close(gate->wake_fd);
    gate->wake_fd = -1;
    pthread_mutex_unlock(&gate->mutex);
}

bool gate_try(gate_t *gate) {
    pthread_mutex_lock(&gate->mutex);
    bool entered = !gate->held && gate->wanted == 0;
    gate->held |= entered;
    pthread_mutex_unlock(&gate->mutex);
    return entered;
}

// Whoever comes in while others still want to must not settle down to wait.
static void take(gate_t *gate) {
    gate->wanted++;
    if (gate->held) {
        eventfd_write(gate->wake_fd, 1);
    }
    while (gate->held) {
        pthread_cond_wait(&gate->changed, &gate->mutex);
    }
    gate->held = true;
    if (--gate->wanted > 0) {
        eventfd_write(gate->wake_fd, 1);
    }
}

void gate_enter(gate_t *gate) {
    pthread_mutex_lock(&gate->mutex);
    take(gate);
    pthread_mutex_unlock(&gate->mutex);
}

void gate_leave(gate_t *gate) {
    pthread_mutex_lock(&gate->mutex);
    gate->held = false;
    pthread_cond_broadcast(&gate->changed);
    pthread_mutex_unlock(&gate->mutex);
}

void gate_survey(gate_t *gate, const waiter_t *own) {
    LIST_EACH (node, &gate->waiters) {
        waiter_t *waiter = LIST_OWNER(node, waiter_t, node);
        if (waiter != own && !waiter->due && waiter->is_over(waiter->context)) {
            pthread_mutex_lock(&gate->mutex);
            waiter->due = true;
            pthread_cond_broadcast(&gate->changed);
            pthread_mutex_unlock(&gate->mutex);
        }
    }
}

void gate_stand_aside(gate_t *gate, waiter_t *own) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (until.tv_nsec + ASIDE_NS) / NS_PER_SECOND;
    until.tv_nsec = (until.tv_nsec + ASIDE_NS) % NS_PER_SECOND;
    pthread_mutex_lock(&gate->mutex);
    eventfd_read(gate->wake_fd, &(eventfd_t){0});
    gate->held = false;
    own->due = false;
    pthread_cond_broadcast(&gate->changed);
    while (!own->due && (gate->held || gate->wanted > 0) &&
           pthread_cond_clockwait(&gate->changed, &gate->mutex, CLOCK_MONOTONIC, &until) == 0) {
    }
    pthread_mutex_unlock(&gate->mutex);
}
