#include "python/binding/fleet_lock.h"

#include "common/os/file.h"

#include <sys/eventfd.h>
#include <time.h>

enum { YIELD_NS = 50 * 1000 * 1000, NS_PER_SECOND = 1000 * 1000 * 1000 };

bool fleet_lock_init(fleet_lock_t *lock) {
    *lock = (fleet_lock_t){.mutex = PTHREAD_MUTEX_INITIALIZER,
                           .changed = PTHREAD_COND_INITIALIZER,
                           .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    return lock->wake_fd >= 0;
}

void fleet_lock_close_descriptor(fleet_lock_t *lock) {
    pthread_mutex_lock(&lock->mutex);
    file_close(lock->wake_fd);
    lock->wake_fd = -1;
    pthread_mutex_unlock(&lock->mutex);
}

bool fleet_lock_try(fleet_lock_t *lock) {
    pthread_mutex_lock(&lock->mutex);
    bool entered = !lock->held && lock->wanted == 0;
    lock->held |= entered;
    pthread_mutex_unlock(&lock->mutex);
    return entered;
}

// Whoever comes in while others still want to must not settle down to wait.
static void take(fleet_lock_t *lock) {
    lock->wanted++;
    if (lock->held) {
        eventfd_write(lock->wake_fd, 1);
    }
    while (lock->held) {
        pthread_cond_wait(&lock->changed, &lock->mutex);
    }
    lock->held = true;
    if (--lock->wanted > 0) {
        eventfd_write(lock->wake_fd, 1);
    }
}

void fleet_lock_enter(fleet_lock_t *lock) {
    pthread_mutex_lock(&lock->mutex);
    take(lock);
    pthread_mutex_unlock(&lock->mutex);
}

void fleet_lock_leave(fleet_lock_t *lock) {
    pthread_mutex_lock(&lock->mutex);
    lock->held = false;
    pthread_cond_broadcast(&lock->changed);
    pthread_mutex_unlock(&lock->mutex);
}

void fleet_lock_wake_waiters(fleet_lock_t *lock, const waiter_t *own) {
    LIST_EACH (node, &lock->waiters) {
        waiter_t *waiter = LIST_OWNER(node, waiter_t, node);
        if (waiter != own && !waiter->due && waiter->is_over(waiter->context)) {
            pthread_mutex_lock(&lock->mutex);
            waiter->due = true;
            pthread_cond_broadcast(&lock->changed);
            pthread_mutex_unlock(&lock->mutex);
        }
    }
}

void fleet_lock_yield(fleet_lock_t *lock, waiter_t *own) {
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    until.tv_sec += (until.tv_nsec + YIELD_NS) / NS_PER_SECOND;
    until.tv_nsec = (until.tv_nsec + YIELD_NS) % NS_PER_SECOND;
    pthread_mutex_lock(&lock->mutex);
    eventfd_read(lock->wake_fd, &(eventfd_t){0});
    lock->held = false;
    own->due = false;
    pthread_cond_broadcast(&lock->changed);
    while (!own->due && (lock->held || lock->wanted > 0) &&
           pthread_cond_clockwait(&lock->changed, &lock->mutex, CLOCK_MONOTONIC, &until) == 0) {
    }
    pthread_mutex_unlock(&lock->mutex);
}
