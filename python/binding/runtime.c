// How an environment runs programs, and what came of its last run.
#include "python/binding/env.h"
#include "python/binding/values.h"

#include <optfleet/runtime.h>

PyObject *runtime_set(env_t *env, PyObject *arguments) {
    double penalties[OPTFLEET_EVAL_FAILED + 1] = {0};
    optfleet_runtime_options_t options = {.size = sizeof options, .penalties = penalties};
    int own_reward = 0;
    if (!PyArg_ParseTuple(arguments, "IIKKp(dddd)", &options.schedule, &options.codegen,
                          &options.runs, &options.warmups, &own_reward, &penalties[1],
                          &penalties[2], &penalties[3], &penalties[4])) {
        return NULL;
    }
    options.own_reward = own_reward;
    err_t err;
    if (env_enter(env, &err) != OPTFLEET_OK) {
        return errors_raise(&err);
    }
    return env_leave(env, optfleet_env_set_runtime(env->env, &options, &err), NULL, &err);
}

static PyObject *array_of(optfleet_kind_t kind, const void *numbers, size_t count) {
    optfleet_value_t value = {kind, 0, numbers ? numbers : "",
                              numbers ? count * sizeof(double) : 0};
    return values_observation(&value);
}

static PyObject *describe(const optfleet_run_t *run) {
    return Py_BuildValue("NNNNNNNNNNNNd", values_outcome(run->outcome), values_text(run->message),
                         PyBool_FromLong(run->ran), PyBool_FromLong(run->binary_changed),
                         PyBool_FromLong(run->own_core), PyBool_FromLong(run->offline),
                         values_text(run->host),
                         array_of(OPTFLEET_REALS, run->runtimes, run->count),
                         array_of(OPTFLEET_REALS, run->rival_runtimes, run->count),
                         array_of(OPTFLEET_REALS, run->cpu_times, run->count),
                         array_of(OPTFLEET_VECTOR, run->instructions, run->count),
                         array_of(OPTFLEET_REALS, run->started, run->count), run->request_seconds);
}

PyObject *runtime_last_run(env_t *env, PyObject *Py_UNUSED(nothing)) {
    err_t err;
    if (env_claim(env, &err) != OPTFLEET_OK) {
        return errors_raise(&err);
    }
    const optfleet_run_t *run = optfleet_env_last_run(env->env);
    PyObject *described = run ? describe(run) : Py_NewRef(Py_None);
    env->claimed = false;
    return described;
}

PyObject *runtime_send_measure(env_t *env, PyObject *arguments) {
    optfleet_measure_t measure = {.size = sizeof measure};
    int untimed = 0;
    PyObject *rival = Py_None;
    if (!PyArg_ParseTuple(arguments, "OKpz", &rival, &measure.runs, &untimed, &measure.sanitizer)) {
        return NULL;
    }
    if (rival != Py_None && !Py_IS_TYPE(rival, &ENV_TYPE)) {
        PyErr_SetString(PyExc_TypeError, "a rival is an environment");
        return NULL;
    }
    measure.rival = rival == Py_None ? NULL : ((env_t *)rival)->env;
    measure.untimed = untimed;
    optfleet_request_t request = {
        .size = sizeof request, .skip_observation = true, .measure = &measure};
    err_t err;
    if (env_enter(env, &err) != OPTFLEET_OK) {
        return errors_raise(&err);
    }
    return env_leave(env, optfleet_env_send(env->env, &request, &err), NULL, &err);
}
