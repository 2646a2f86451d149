// _core.Dataset, and the functions on datasets.
#include "python/binding/exports.h"

#include "python/binding/values.h"

// Waits release the GIL, so python/optfleet/datasets.py keeps a handle to one thread during those.
typedef struct {
    PyObject base;
    optfleet_dataset_t *dataset;
} dataset_t;

static optfleet_install_options_t default_options(void) {
    return (optfleet_install_options_t){.size = sizeof(optfleet_install_options_t),
                                        .interrupt = errors_check_signals};
}

static PyObject *dataset_new(PyTypeObject *type, PyObject *arguments,
                             PyObject *Py_UNUSED(keywords)) {
    const char *name = NULL;
    dataset_t *made =
        PyArg_ParseTuple(arguments, "y", &name) ? (dataset_t *)type->tp_alloc(type, 0) : NULL;
    err_t err;
    if (made && optfleet_dataset_open(name, &made->dataset, &err) != OPTFLEET_OK) {
        Py_DECREF(made);
        return errors_raise(&err);
    }
    return (PyObject *)made;
}

static void dataset_dealloc(dataset_t *self) {
    optfleet_dataset_destroy(&self->dataset);
    PyObject_Free(self);
}

static PyObject *dataset_info(dataset_t *self, PyObject *Py_UNUSED(nothing)) {
    const optfleet_dataset_info_t *info = optfleet_dataset_info(self->dataset);
    return Py_BuildValue("NsssKNNNNN", values_path(info->name), info->kind, info->description,
                         info->license, (unsigned long long)info->count,
                         PyBool_FromLong(info->installed), values_path(info->folder),
                         PyBool_FromLong(info->borrowed), PyBool_FromLong(info->runnable),
                         PyBool_FromLong(info->deprecated));
}

static PyObject *dataset_install(dataset_t *self, PyObject *arguments) {
    optfleet_install_options_t options = default_options();
    PyObject *from = NULL;
    int quiet = 0;
    if (!PyArg_ParseTuple(arguments, "O!zp", &PyTuple_Type, &from, &options.mirror, &quiet)) {
        return NULL;
    }
    options.quiet = quiet;
    options.from_count = (size_t)PyTuple_GET_SIZE(from);
    options.from = values_read_strings(from, "y");
    if (!options.from) {
        return NULL;
    }
    err_t err;
    PyThreadState *thread = PyEval_SaveThread();
    status_t status = optfleet_dataset_install(self->dataset, &options, &err);
    PyEval_RestoreThread(thread);
    free((void *)options.from);
    return errors_result(status, &err);
}

static PyObject *dataset_remove(dataset_t *self, PyObject *Py_UNUSED(nothing)) {
    optfleet_install_options_t options = default_options();
    err_t err;
    PyThreadState *thread = PyEval_SaveThread();
    status_t status = optfleet_dataset_remove(self->dataset, &options, &err);
    PyEval_RestoreThread(thread);
    return errors_result(status, &err);
}

static PyObject *dataset_list(dataset_t *self, PyObject *Py_UNUSED(nothing)) {
    optfleet_install_options_t options = default_options();
    uint64_t count = 0;
    err_t err;
    PyThreadState *thread = PyEval_SaveThread();
    status_t status = optfleet_dataset_list(self->dataset, &options, &count, &err);
    PyEval_RestoreThread(thread);
    return status == OPTFLEET_OK ? PyLong_FromUnsignedLongLong(count) : errors_raise(&err);
}

static PyObject *dataset_program(dataset_t *self, PyObject *index) {
    unsigned long long at = PyLong_AsUnsignedLongLong(index);
    const char *program = PyErr_Occurred() ? NULL : optfleet_dataset_program(self->dataset, at);
    if (!program) {
        PyErr_SetObject(PyExc_IndexError, index);
        return NULL;
    }
    return PyUnicode_DecodeFSDefault(program);
}

PyTypeObject DATASET_TYPE = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "optfleet._core.Dataset",
    .tp_basicsize = sizeof(dataset_t),
    .tp_new = dataset_new,
    .tp_dealloc = (destructor)dataset_dealloc,
    .tp_methods = (PyMethodDef[]){{"info", METHOD(dataset_info), METH_NOARGS},
                                  {"install", METHOD(dataset_install), METH_VARARGS},
                                  {"remove", METHOD(dataset_remove), METH_NOARGS},
                                  {"list", METHOD(dataset_list), METH_NOARGS},
                                  {"program", METHOD(dataset_program), METH_O},
                                  {0}},
};

static PyObject *shuffle(PyObject *Py_UNUSED(module), PyObject *arguments) {
    unsigned long long count = 0;
    unsigned long long seed = 0;
    unsigned long long position = 0;
    return PyArg_ParseTuple(arguments, "KKK", &count, &seed, &position)
               ? PyLong_FromUnsignedLongLong(optfleet_dataset_shuffle(count, seed, position))
               : NULL;
}

static PyObject *folder_of(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *name = NULL;
    char *folder = NULL;
    err_t err;
    if (!PyArg_ParseTuple(arguments, "s", &name)) {
        return NULL;
    }
    PyObject *path = optfleet_dataset_folder(name, &folder, &err) == OPTFLEET_OK
                         ? values_path(folder)
                         : errors_raise(&err);
    free(folder);
    return path;
}

static PyObject *command_uri(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *tuple = NULL;
    const char **words = PyArg_ParseTuple(arguments, "O!", &PyTuple_Type, &tuple)
                             ? values_read_strings(tuple, "y")
                             : NULL;
    SCOPED_TEXT uri = words ? optfleet_command_uri(words, (size_t)PyTuple_GET_SIZE(tuple)) : NULL;
    PyObject *text = uri ? PyUnicode_FromString(uri) : NULL;
    free((void *)words);
    return text;
}

PyMethodDef DATASET_FUNCTIONS[] = {
    {"dataset_shuffle", shuffle, METH_VARARGS},
    {"dataset_folder", folder_of, METH_VARARGS},
    {"command_uri", command_uri, METH_VARARGS},
    {0},
};
