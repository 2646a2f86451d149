// _core.Fleet, and the way into a fleet for the other types.
#ifndef PYTHON_BINDING_FLEET_H
#define PYTHON_BINDING_FLEET_H

#include "python/binding/module.h"

#include "client/net/session.h"
#include "python/binding/gate.h"

// What a Python object owned when it was collected.
typedef struct {
    optfleet_env_t *env;
    optfleet_program_t *program;
} remains_t;

typedef struct {
    PyObject base;
    optfleet_t *session; // lasts as long as this object, closed or not
    gate_t gate;
    waiter_t *waiter; // of the thread that holds the gate

    // Collected while another thread held the gate.
    ARRAY_OF(remains_t) remains;
    size_t remains_capacity;
} fleet_t;

extern PyTypeObject FLEET_TYPE;

// Takes the gate. Fails, without it, if the fleet is closed or belongs to the parent process.
status_t fleet_enter(fleet_t *fleet, err_t *err);
void fleet_leave(fleet_t *fleet);

// For the holder of the gate. Releases the GIL, runs signal handlers, and lets other threads by.
status_t fleet_wait(fleet_t *fleet, wait_t wait, err_t *err);

// After this, and until the gate is left, no send has to wait.
status_t fleet_wait_for_log_room(fleet_t *fleet, err_t *err);

// Destroys an environment or a program, now or soon. Never waits.
void fleet_discard(fleet_t *fleet, remains_t remains);

// An optfleet_interrupt_t for a thread that has released the GIL: whether a signal handler raised.
bool fleet_handle_signals(void);

#endif
