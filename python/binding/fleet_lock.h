// The lock that lets threads share a fleet. It uses no Python.
//
// The thread that holds the lock reads the socket for everybody. While it waits, it yields
// for a thread that wants to come in, and for one whose own wait is over.
#ifndef PYTHON_BINDING_FLEET_LOCK_H
#define PYTHON_BINDING_FLEET_LOCK_H

#include "common/base/list.h"

#include <pthread.h>
#include <stdbool.h>

// A wait, on its thread's stack.
typedef struct {
    node_t node;
    bool (*is_over)(void *context); // called only by the holder
    void *context;
    bool due;
} waiter_t;

typedef struct {
    pthread_mutex_t mutex;
    pthread_cond_t changed;
    int wake_fd; // readable when the holder should yield
    bool held;
    size_t wanted;  // threads that are about to come in
    list_t waiters; // belongs to the holder
} fleet_lock_t;

// False, with errno set, if there is no descriptor to be had.
bool fleet_lock_init(fleet_lock_t *lock);

// For the holder, once nobody will wait again. The lock still works as a lock.
void fleet_lock_close_descriptor(fleet_lock_t *lock);

bool fleet_lock_try(fleet_lock_t *lock);
void fleet_lock_enter(fleet_lock_t *lock);
void fleet_lock_leave(fleet_lock_t *lock);

// For the holder: tells the threads whose waits are over, other than `own`.
void fleet_lock_wake_waiters(fleet_lock_t *lock, const waiter_t *own);

// Leaves, and returns when `own` is over, when nobody is reading the socket, or after 50 ms. The
// caller must then enter again.
void fleet_lock_yield(fleet_lock_t *lock, waiter_t *own);

#endif
