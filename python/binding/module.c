// Builds the module optfleet._core: its types, its functions and the tables of names.
#include "python/binding/exports.h"

#include "common/env/space.h"
#include "python/binding/env.h"
#include "python/binding/program.h"
#include "python/binding/values.h"

static PyObject *describe_action(size_t index) {
    return Py_BuildValue("sszNN", optfleet_action_flag(index), optfleet_action_pipeline(index),
                         optfleet_action_note(index),
                         PyBool_FromLong(optfleet_action_is_unsafe(index)),
                         PyBool_FromLong(optfleet_action_is_sound(index)));
}

static PyObject *describe_space(size_t index) {
    const space_info_t *space = &SPACES[index];
    return Py_BuildValue(
        "sinsN", space->name, optfleet_space_kind(index), (Py_ssize_t)optfleet_space_length(index),
        space->view ? SPACES[space->source].name : space->name, PyBool_FromLong(space->baseline));
}

// A list with a row for each name. Without `describe`, a row is the name itself.
static bool add_table(PyObject *module, const char *name, const char *(*name_at)(size_t),
                      PyObject *(*describe)(size_t)) {
    PyObject *rows = PyList_New(0);
    for (size_t i = 0; rows && name_at(i); i++) {
        values_append(&rows, describe ? describe(i) : values_text(name_at(i)));
    }
    bool added = PyModule_AddObjectRef(module, name, rows) == 0;
    Py_XDECREF(rows);
    return added;
}

static bool fill(PyObject *module) {
    return values_start(module) && PyModule_AddFunctions(module, BENCH_FUNCTIONS) == 0 &&
           PyModule_AddFunctions(module, FILES_FUNCTIONS) == 0 &&
           PyModule_AddFunctions(module, DATASET_FUNCTIONS) == 0 &&
           PyModule_AddFunctions(module, VIEWS_FUNCTIONS) == 0 &&
           PyModule_AddType(module, &FLEET_TYPE) == 0 &&
           PyModule_AddType(module, &SOURCE_TYPE) == 0 &&
           PyModule_AddType(module, &PROGRAM_TYPE) == 0 &&
           PyModule_AddType(module, &ENV_TYPE) == 0 &&
           PyModule_AddType(module, &DATASET_TYPE) == 0 &&
           PyModule_AddStringConstant(module, "VERSION", optfleet_version()) == 0 &&
           add_table(module, "ACTIONS", optfleet_action_flag, describe_action) &&
           add_table(module, "SPACES", optfleet_space_name, describe_space) &&
           add_table(module, "REWARDS", optfleet_reward_name, NULL) &&
           add_table(module, "DATASETS", optfleet_dataset_name, NULL);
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
