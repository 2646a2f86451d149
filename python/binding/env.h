// _core.Env. env.c has its life and its episode, and request.c what it asks of the fleet.
#ifndef PYTHON_BINDING_ENV_H
#define PYTHON_BINDING_ENV_H

#include "python/binding/fleet.h"

typedef struct {
    PyObject base;
    fleet_t *fleet;
    optfleet_env_t *env;
    bool claimed; // by a call that may let go of the GIL before it has copied its result
} env_t;

extern PyTypeObject ENV_TYPE;

// Fails if another thread, or the call that a signal handler interrupted, is using it.
status_t env_claim(env_t *env, err_t *err);

// Claims it and takes the fleet's lock.
status_t env_enter(env_t *env, err_t *err);

// Undoes env_enter(). Returns `result` if there is one, and otherwise errors_result().
PyObject *env_leave(env_t *env, status_t status, const optfleet_result_t *result, const err_t *err);

PyObject *request_run(env_t *env, PyObject *const *arguments, Py_ssize_t count);
PyObject *request_send(env_t *env, PyObject *const *arguments, Py_ssize_t count);
PyObject *request_send_reset(env_t *env, PyObject *program);
PyObject *request_prepare(env_t *env, PyObject *program);
PyObject *request_receive(env_t *env, PyObject *nothing);
PyObject *request_cancel(env_t *env, PyObject *nothing);

// In episode_log.c.
PyObject *request_attach(env_t *env, PyObject *arguments);
PyObject *request_set_reward(env_t *env, PyObject *arguments);

// In runtime.c.
PyObject *runtime_set(env_t *env, PyObject *arguments);
PyObject *runtime_last_run(env_t *env, PyObject *nothing);
PyObject *runtime_send_measure(env_t *env, PyObject *arguments);

#endif
