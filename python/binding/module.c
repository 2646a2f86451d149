#include "python/binding/module.h"

#include "python/binding/batch.h"
#include "python/binding/bench.h"
#include "python/binding/dataset.h"
#include "python/binding/env.h"
#include "python/binding/files.h"
#include "python/binding/program.h"
#include "python/binding/values.h"
#include "python/binding/views.h"

PyObject *module_exception(const err_t *err) {
    PyObject *errors = PyImport_ImportModule("optfleet.errors");
    PyObject *exception = errors ? PyObject_CallMethod(errors, "from_status", "iN", err->status,
                                                       values_text(err->message))
                                 : NULL;
    Py_XDECREF(errors);
    return exception;
}

PyObject *module_raise(const err_t *err) {
    PyObject *exception = PyErr_Occurred() ? NULL : module_exception(err);
    if (exception) {
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
        Py_DECREF(exception);
    }
    return NULL;
}

PyObject *module_result(status_t status, const err_t *err) {
    return status == OPTFLEET_OK ? Py_NewRef(Py_None) : module_raise(err);
}

static PyObject *describe_action(size_t index) {
    return Py_BuildValue("sszNN", optfleet_action_flag(index), optfleet_action_pipeline(index),
                         optfleet_action_note(index),
                         PyBool_FromLong(optfleet_action_is_unsafe(index)),
                         PyBool_FromLong(optfleet_action_is_sound(index)));
}

static PyObject *describe_space(size_t index) {
    return Py_BuildValue("sin", optfleet_space_name(index), optfleet_space_kind(index),
                         (Py_ssize_t)optfleet_space_length(index));
}

static PyObject *describe_reward(size_t index) {
    return PyUnicode_FromString(optfleet_reward_name(index));
}

static bool add_table(PyObject *module, const char *name, const char *(*name_at)(size_t),
                      PyObject *(*describe)(size_t)) {
    PyObject *rows = PyList_New(0);
    for (size_t i = 0; rows && name_at(i); i++) {
        values_append(&rows, describe(i));
    }
    bool added = PyModule_AddObjectRef(module, name, rows) == 0;
    Py_XDECREF(rows);
    return added;
}

static bool fill(PyObject *module) {
    return values_start(module) && PyModule_AddFunctions(module, BENCH_FUNCTIONS) == 0 &&
           PyModule_AddFunctions(module, FILES_FUNCTIONS) == 0 &&
           PyModule_AddType(module, &FLEET_TYPE) == 0 &&
           PyModule_AddType(module, &SOURCE_TYPE) == 0 &&
           PyModule_AddType(module, &PROGRAM_TYPE) == 0 &&
           PyModule_AddType(module, &ENV_TYPE) == 0 && dataset_add_to(module) &&
           PyModule_AddStringConstant(module, "VERSION", optfleet_version()) == 0 &&
           add_table(module, "ACTIONS", optfleet_action_flag, describe_action) &&
           add_table(module, "SPACES", optfleet_space_name, describe_space) &&
           add_table(module, "REWARDS", optfleet_reward_name, describe_reward) &&
           views_add_to(module);
}

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "optfleet._core",
                                     .m_size = -1, .m_methods = BATCH_FUNCTIONS};
    PyObject *module = PyModule_Create(&definition);
    if (module && !fill(module)) {
        Py_CLEAR(module);
    }
    return module;
}
