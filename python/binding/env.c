#include "python/binding/env.h"

#include "client/env/env.h"
#include "python/binding/values.h"

status_t env_claim(env_t *env, err_t *err) {
    if (env->claimed) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "this environment is in the middle of another call; give each thread its "
                       "own, for instance by fork()");
    }
    env->claimed = true;
    return OPTFLEET_OK;
}

status_t env_enter(env_t *env, err_t *err) {
    TRY(env_claim(env, err));
    status_t status = fleet_enter(env->fleet, err);
    env->claimed = status == OPTFLEET_OK;
    return status;
}

PyObject *env_leave(env_t *env, status_t status, const optfleet_result_t *result,
                    const err_t *err) {
    fleet_leave(env->fleet);
    PyObject *answer = result ? values_result(env->env, result) : errors_result(status, err);
    env->claimed = false;
    return answer;
}

// With `options`, a new environment. Otherwise a fork of `parent`.
static PyObject *make(fleet_t *fleet, const optfleet_env_options_t *options, const env_t *parent) {
    env_t *made = (env_t *)ENV_TYPE.tp_alloc(&ENV_TYPE, 0);
    if (!made) {
        return NULL;
    }
    made->fleet = (fleet_t *)Py_NewRef(fleet);
    err_t err;
    status_t status = fleet_enter(fleet, &err);
    if (status == OPTFLEET_OK) {
        if (options) {
            status = optfleet_env_new(fleet->session, options, &made->env, &err);
        } else {
            made->env = optfleet_env_fork(parent->env);
        }
        fleet_leave(fleet);
    }
    if (status != OPTFLEET_OK) {
        Py_DECREF(made);
        return errors_raise(&err);
    }
    return &made->base;
}

static PyObject *env_new(PyTypeObject *Py_UNUSED(type), PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"fleet",          "observation",         "reward",
                            "actions",        "terminal_action",     "max_episode_steps",
                            "failure_reward", "continue_on_failure", "step_timeout_ms",
                            "memory_mb",      "description",         NULL};
    optfleet_env_options_t options = {.size = sizeof options};
    fleet_t *fleet = NULL;
    PyObject *actions = Py_None;
    int terminal = 0;
    int goes_on = 0;
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O!|$zzOpKdpKKz", names, &FLEET_TYPE,
                                     &fleet, &options.observation, &options.reward, &actions,
                                     &terminal, &options.max_episode_steps, &options.failure_reward,
                                     &goes_on, &options.step_timeout_ms, &options.memory_mb,
                                     &options.description)) {
        return NULL;
    }
    options.terminal_action = terminal;
    options.continue_on_failure = goes_on;
    if (actions == Py_None) {
        return make(fleet, &options, NULL);
    }
    actions = PySequence_Tuple(actions);
    options.actions = actions ? values_read_strings(actions, "s") : NULL;
    options.action_count = actions ? (size_t)PyTuple_GET_SIZE(actions) : 0;
    PyObject *env = options.actions ? make(fleet, &options, NULL) : NULL;
    free((void *)options.actions);
    Py_XDECREF(actions);
    return env;
}

static void env_dealloc(env_t *env) {
    fleet_discard(env->fleet, (deferred_free_t){.env = env->env});
    Py_DECREF(env->fleet);
    PyObject_Free(env);
}

static PyObject *env_fork(env_t *env, PyObject *Py_UNUSED(nothing)) {
    return make(env->fleet, NULL, env);
}

static PyObject *env_resume(env_t *env, PyObject *number) {
    uint64_t steps = PyLong_AsUnsignedLongLong(number);
    if (PyErr_Occurred()) {
        return NULL;
    }
    err_t err;
    if (env_enter(env, &err) != OPTFLEET_OK) {
        return errors_raise(&err);
    }
    return env_leave(env, optfleet_env_resume(env->env, steps, &err), NULL, &err);
}

static PyObject *env_add_failure(env_t *env, PyObject *arguments) {
    const char *state_id = NULL;
    optfleet_action_t action = {0};
    if (!PyArg_ParseTuple(arguments, "sL", &state_id, &action.index)) {
        return NULL;
    }
    err_t err;
    if (env_enter(env, &err) != OPTFLEET_OK) {
        return errors_raise(&err);
    }
    return env_leave(env, optfleet_env_add_failure(env->env, action, state_id, &err), NULL, &err);
}

// Takes `moves`.
static PyObject *list_moves(optfleet_move_t *moves, size_t count) {
    // A collection could hand the GIL to a thread that resets the episode, and frees its texts.
    int collects = PyGC_Disable();
    PyObject *list = PyList_New(0);
    for (const optfleet_move_t *move = moves; list && move < moves + count; move++) {
        values_append(&list, Py_BuildValue("Lss", (long long)move->action.index, move->action.text,
                                           move->state.text));
    }
    if (collects) {
        PyGC_Enable();
    }
    free(moves);
    return list;
}

static PyObject *env_history(env_t *env, PyObject *Py_UNUSED(nothing)) {
    optfleet_move_t *moves = memory_new(optfleet_env_depth(env->env) + 1, sizeof *moves);
    optfleet_env_history(env->env, moves);
    return list_moves(moves, optfleet_env_depth(env->env));
}

static PyObject *env_failures(env_t *env, PyObject *Py_UNUSED(nothing)) {
    optfleet_move_t *moves = memory_new(optfleet_env_failures(env->env, NULL) + 1, sizeof *moves);
    return list_moves(moves, optfleet_env_failures(env->env, moves));
}

static PyObject *env_action_names(env_t *env, PyObject *Py_UNUSED(nothing)) {
    PyObject *names = PyList_New(0);
    for (size_t i = 0; names && i < optfleet_env_action_count(env->env); i++) {
        values_append(&names, values_text(optfleet_env_action_name(env->env, i)));
    }
    return names;
}

static PyObject *env_state_id(env_t *env, void *Py_UNUSED(closure)) {
    return values_state_id(env->env);
}

static PyObject *env_instructions(env_t *env, void *Py_UNUSED(closure)) {
    return PyLong_FromUnsignedLongLong(optfleet_env_instructions(env->env));
}

static PyObject *env_steps(env_t *env, void *Py_UNUSED(closure)) {
    return PyLong_FromUnsignedLongLong(optfleet_env_steps(env->env));
}

static PyObject *env_run_reward(env_t *env, void *Py_UNUSED(closure)) {
    return PyFloat_FromDouble(env->env->exchange.result.run_reward);
}

static PyObject *env_is_busy(env_t *env, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(optfleet_env_is_busy(env->env));
}

PyTypeObject ENV_TYPE = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "optfleet._core.Env",
    .tp_basicsize = sizeof(env_t),
    .tp_new = env_new,
    .tp_dealloc = (destructor)env_dealloc,
    .tp_methods =
        (PyMethodDef[]){
            {"run", METHOD(request_run), METH_FASTCALL},
            {"send", METHOD(request_send), METH_FASTCALL},
            {"send_reset", METHOD(request_send_reset), METH_O},
            {"prepare", METHOD(request_prepare), METH_O},
            {"receive", METHOD(request_receive), METH_NOARGS},
            {"cancel", METHOD(request_cancel), METH_NOARGS},
            {"fork", METHOD(env_fork), METH_NOARGS},
            {"resume", METHOD(env_resume), METH_O},
            {"attach", METHOD(request_attach), METH_VARARGS},
            {"set_reward", METHOD(request_set_reward), METH_VARARGS},
            {"set_runtime", METHOD(runtime_set), METH_VARARGS},
            {"last_run", METHOD(runtime_last_run), METH_NOARGS},
            {"send_measure", METHOD(runtime_send_measure), METH_VARARGS},
            {"history", METHOD(env_history), METH_NOARGS},
            {"failures", METHOD(env_failures), METH_NOARGS},
            {"add_failure", METHOD(env_add_failure), METH_VARARGS},
            {"action_names", METHOD(env_action_names), METH_NOARGS},
            {0},
        },
    .tp_getset =
        (PyGetSetDef[]){
            {"state_id", (getter)env_state_id},
            {"instructions", (getter)env_instructions},
            {"steps", (getter)env_steps},
            {"run_reward", (getter)env_run_reward},
            {"is_busy", (getter)env_is_busy},
            {0},
        },
};
