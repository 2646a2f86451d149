// The lock that lets threads share a fleet. It uses no Python.
//
// The thread that holds the gate reads the socket for everybody. While it waits, it stands aside
// for a thread that wants to come in, and for one whose own wait is over.
#ifndef PYTHON_BINDING_GATE_H
#define PYTHON_BINDING_GATE_H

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
    int wake_fd; // readable when the holder should stand aside
    bool held;
    size_t wanted;  // threads that are about to come in
    list_t waiters; // belongs to the holder
} gate_t;

// False, with errno set, if there is no descriptor to be had.
bool gate_init(gate_t *gate);

// For the holder, once nobody will wait again. The gate still works as a lock.
void gate_close_descriptor(gate_t *gate);

bool gate_try(gate_t *gate);
void gate_enter(gate_t *gate);
void gate_leave(gate_t *gate);

// For the holder: tells the threads whose waits are over, other than `own`.
void gate_survey(gate_t *gate, const waiter_t *own);

// Leaves, and returns when `own` is over, when nobody is reading the socket, or after 50 ms. The
// caller must then enter again.
void gate_stand_aside(gate_t *gate, waiter_t *own);

#endif
