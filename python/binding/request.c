// One environment's requests.
#include "python/binding/env.h"

#include "python/binding/program.h"
#include "python/binding/values.h"

static bool has_arrived(void *env) {
    return optfleet_env_arrival(env) != 0;
}

static status_t receive(env_t *env, const optfleet_result_t **result, err_t *err) {
    if (!optfleet_env_is_busy(env->env)) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "there is nothing to receive; send first");
    }
    TRY(fleet_wait(env->fleet, (wait_t){has_arrived, env->env}, err));
    return optfleet_env_receive(env->env, result, err);
}

// Without `result`, only sends.
static status_t exchange(env_t *env, const optfleet_request_t *request,
                         const optfleet_result_t **result, err_t *err) {
    if (request->action_count > 0 && !request->unlogged) {
        TRY(fleet_wait_for_log_room(env->fleet, err));
    }
    TRY(optfleet_env_send(env->env, request, err));
    if (!result) {
        return OPTFLEET_OK;
    }
    status_t status = receive(env, result, err);
    optfleet_env_cancel(env->env);
    return status;
}

static PyObject *submit(env_t *env, PyObject *actions, optfleet_request_t request, bool waits) {
    err_t err;
    status_t status = OPTFLEET_OK;
    request.action_count = (size_t)PyTuple_GET_SIZE(actions);
    optfleet_action_t *read = memory_new(request.action_count + 1, sizeof *read);
    request.actions = read;
    for (size_t i = 0; i < request.action_count && status == OPTFLEET_OK; i++) {
        status = values_read_action(PyTuple_GET_ITEM(actions, i), &read[i], &err);
    }
    if (status != OPTFLEET_OK || env_enter(env, &err) != OPTFLEET_OK) {
        free(read);
        return errors_raise(&err);
    }
    const optfleet_result_t *result = NULL;
    status = exchange(env, &request, waits ? &result : NULL, &err);
    free(read);
    return env_leave(env, status, result, &err);
}

static PyObject *start(env_t *env, PyObject *const *arguments, Py_ssize_t count, bool waits) {
    if (count < 1 || count > 6 || !PyTuple_Check(arguments[0]) ||
        (count > 1 && !PyTuple_Check(arguments[1]))) {
        PyErr_SetString(PyExc_TypeError, "expected a tuple of actions and a tuple of spaces");
        return NULL;
    }
    optfleet_request_t request = {
        .size = sizeof request,
        .observe = count > 1 ? values_read_strings(arguments[1], "s") : NULL,
        .observe_count = count > 1 ? (size_t)PyTuple_GET_SIZE(arguments[1]) : 0,
        .skip_observation = count > 2 && arguments[2] == Py_False,
        .unlogged = count > 3 && arguments[3] == Py_False,
        .last_only = count > 5 && arguments[5] == Py_True,
    };
    if ((count > 1 && !request.observe) ||
        (count > 4 && !PyArg_Parse(arguments[4], "z", &request.own_reward))) {
        free((void *)request.observe);
        return NULL;
    }
    PyObject *answer = submit(env, arguments[0], request, waits);
    free((void *)request.observe);
    return answer;
}

PyObject *request_run(env_t *env, PyObject *const *arguments, Py_ssize_t count) {
    return start(env, arguments, count, true);
}

PyObject *request_send(env_t *env, PyObject *const *arguments, Py_ssize_t count) {
    return start(env, arguments, count, false);
}

static optfleet_program_t *program_for(const env_t *env, PyObject *object) {
    if (!Py_IS_TYPE(object, &PROGRAM_TYPE) || ((program_t *)object)->fleet != env->fleet) {
        PyErr_SetString(PyExc_ValueError,
                        "the program belongs to another fleet; after os.fork(), make a new "
                        "environment in the child");
        return NULL;
    }
    return ((program_t *)object)->program;
}

PyObject *request_send_reset(env_t *env, PyObject *program) {
    err_t err;
    optfleet_program_t *loaded = program_for(env, program);
    if (!loaded) {
        return NULL;
    }
    if (env_enter(env, &err) != OPTFLEET_OK) {
        return errors_raise(&err);
    }
    return env_leave(env, optfleet_env_send_reset(env->env, loaded, &err), NULL, &err);
}

PyObject *request_prepare(env_t *env, PyObject *program) {
    err_t err;
    optfleet_program_t *loaded = program_for(env, program);
    if (!loaded) {
        return NULL;
    }
    status_t status = fleet_enter(env->fleet, &err);
    if (status == OPTFLEET_OK) {
        optfleet_env_prepare(env->env, loaded);
        fleet_leave(env->fleet);
    }
    return errors_result(status, &err);
}

PyObject *request_receive(env_t *env, PyObject *Py_UNUSED(nothing)) {
    err_t err;
    if (env_enter(env, &err) != OPTFLEET_OK) {
        return errors_raise(&err);
    }
    const optfleet_result_t *result = NULL;
    status_t status = receive(env, &result, &err);
    return env_leave(env, status, result, &err);
}

// Used while another error is on its way up, so it has none of its own.
PyObject *request_cancel(env_t *env, PyObject *Py_UNUSED(nothing)) {
    if (!optfleet_env_is_busy(env->env) || env_enter(env, NULL) != OPTFLEET_OK) {
        Py_RETURN_NONE;
    }
    optfleet_env_cancel(env->env);
    return env_leave(env, OPTFLEET_OK, NULL, NULL);
}
