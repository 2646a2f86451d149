// _core.Fleet, and the way into a fleet for the other types.
#ifndef PYTHON_BINDING_FLEET_H
#define PYTHON_BINDING_FLEET_H

#include "python/binding/errors.h"

#include "client/net/session.h"
#include "python/binding/fleet_lock.h"

// What a collected Python object owned. It is destroyed once the lock is free.
typedef struct {
    optfleet_env_t *env;
    optfleet_program_t *program;
} deferred_free_t;

typedef struct {
    PyObject base;
    optfleet_t *session; // lasts as long as this object, closed or not
    fleet_lock_t lock;
    waiter_t *waiter; // of the thread that holds the lock

    // Collected while another thread held the lock.
    ARRAY_OF(deferred_free_t) deferred;
    size_t deferred_capacity;
} fleet_t;

extern PyTypeObject FLEET_TYPE;

// Takes the lock. Fails, without it, if the fleet is closed or belongs to the parent process.
status_t fleet_enter(fleet_t *fleet, err_t *err);
void fleet_leave(fleet_t *fleet);

// For the holder of the lock. Releases the GIL, runs signal handlers, and lets other threads by.
status_t fleet_wait(fleet_t *fleet, wait_t wait, err_t *err);

// After this, and until the lock is left, no send has to wait.
status_t fleet_wait_for_log_room(fleet_t *fleet, err_t *err);

// Destroys an environment or a program, now or soon. Never waits.
void fleet_discard(fleet_t *fleet, deferred_free_t deferred);

#endif
