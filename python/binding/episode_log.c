// What an environment adds to the log.
#include "python/binding/env.h"

static bool read_datum(PyObject *value, optfleet_datum_t *datum) {
    *datum = (optfleet_datum_t){0};
    if (PyLong_Check(value)) {
        *datum = (optfleet_datum_t){OPTFLEET_DATUM_INTEGER, .integer = PyLong_AsLongLong(value)};
    } else if (PyFloat_Check(value)) {
        *datum = (optfleet_datum_t){OPTFLEET_DATUM_REAL, .real = PyFloat_AS_DOUBLE(value)};
    } else if (PyBytes_Check(value)) {
        *datum = (optfleet_datum_t){OPTFLEET_DATUM_ARRAY, .reals = (void *)PyBytes_AS_STRING(value),
                                    .count = (size_t)PyBytes_GET_SIZE(value) / sizeof(double)};
    } else if (value != Py_None) {
        datum->kind = OPTFLEET_DATUM_TEXT;
        PyArg_Parse(value, "s", &datum->text);
    }
    return !PyErr_Occurred();
}

PyObject *request_attach(env_t *env, PyObject *arguments) {
    int scope = 0;
    const char *name = NULL;
    PyObject *value = NULL;
    optfleet_datum_t datum;
    if (!PyArg_ParseTuple(arguments, "isO", &scope, &name, &value) || !read_datum(value, &datum)) {
        return NULL;
    }
    err_t err;
    if (env_enter(env, &err) != OPTFLEET_OK) {
        return errors_raise(&err);
    }
    return env_leave(env, optfleet_env_attach(env->env, (optfleet_scope_t)scope, name, datum, &err),
                     NULL, &err);
}

PyObject *request_set_reward(env_t *env, PyObject *arguments) {
    double reward = 0;
    int terminated = 0;
    int truncated = 0;
    if (!PyArg_ParseTuple(arguments, "d|pp", &reward, &terminated, &truncated)) {
        return NULL;
    }
    err_t err;
    if (env_enter(env, &err) != OPTFLEET_OK) {
        return errors_raise(&err);
    }
    optfleet_env_set_reward(env->env, reward, terminated, truncated);
    return env_leave(env, OPTFLEET_OK, NULL, NULL);
}
