#include "python/binding/program.h"

#include "client/program/source.h"
#include "client/source/open.h"
#include "python/binding/values.h"

typedef struct {
    PyObject base;
    optfleet_source_t *source;
} source_t;

static bool should_stop(void *check) {
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *answer = PyErr_CheckSignals() == 0 ? PyObject_CallNoArgs(check) : NULL;
    Py_XDECREF(answer);
    PyGILState_Release(state);
    return !answer;
}

static bool read_inputs(PyObject *tuple, optfleet_input_t *inputs) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple); i++) {
        Py_ssize_t bytes = 0;
        if (!PyArg_Parse(PyTuple_GET_ITEM(tuple, i), "(yz#)", &inputs[i].path, &inputs[i].data,
                         &bytes)) {
            return false;
        }
        inputs[i].bytes = (size_t)bytes;
    }
    return true;
}

static void append_paths(PyObject *list, argv_t *paths) {
    for (size_t i = 0; i < paths->count && !PyErr_Occurred(); i++) {
        PyObject *path = values_path(paths->words[i]);
        if (path) {
            PyList_Append(list, path);
        }
        Py_XDECREF(path);
    }
    argv_release(paths);
}

static PyObject *compile(const optfleet_source_options_t *options, PyObject *files,
                         PyObject *folders) {
    source_t *made = (source_t *)SOURCE_TYPE.tp_alloc(&SOURCE_TYPE, 0);
    if (!made) {
        return NULL;
    }
    err_t err;
    PyThreadState *thread = PyEval_SaveThread();
    plan_files_t used = {0};
    status_t status = source_build(options, &made->source, &used, &err);
    PyEval_RestoreThread(thread);
    append_paths(files, &used.files);
    append_paths(folders, &used.folders);
    if (status != OPTFLEET_OK || PyErr_Occurred()) {
        Py_DECREF(made);
        return errors_raise(&err);
    }
    return &made->base;
}

static PyObject *source_new(PyTypeObject *Py_UNUSED(type), PyObject *arguments,
                            PyObject *Py_UNUSED(keywords)) {
    optfleet_source_options_t options = {.size = sizeof options, .interrupt = should_stop};
    PyObject *inputs = NULL;
    PyObject *cflags = NULL;
    PyObject *files = NULL;
    PyObject *folders = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!yIOO!O!", &PyTuple_Type, &inputs, &PyTuple_Type, &cflags,
                          &options.name, &options.llvm_major, &options.interrupt_context,
                          &PyList_Type, &files, &PyList_Type, &folders)) {
        return NULL;
    }
    options.input_count = (size_t)PyTuple_GET_SIZE(inputs);
    options.cflag_count = (size_t)PyTuple_GET_SIZE(cflags);
    optfleet_input_t *read = memory_new(options.input_count + 1, sizeof *read);
    options.inputs = read;
    options.cflags = read_inputs(inputs, read) ? values_read_strings(cflags, "s") : NULL;
    PyObject *source = options.cflags ? compile(&options, files, folders) : NULL;
    free((void *)options.cflags);
    free(read);
    return source;
}

static void source_dealloc(source_t *source) {
    optfleet_source_destroy(&source->source);
    PyObject_Free(source);
}

static PyObject *source_files(source_t *source, PyObject *Py_UNUSED(nothing)) {
    PyObject *files = PyList_New(0);
    for (size_t i = 0; files && optfleet_source_file(source->source, i).path; i++) {
        optfleet_input_t file = optfleet_source_file(source->source, i);
        values_append(&files, Py_BuildValue("sy#", file.path, file.data, (Py_ssize_t)file.bytes));
    }
    return files;
}

static PyObject *source_size(source_t *source, void *Py_UNUSED(closure)) {
    return PyLong_FromSize_t(source->source->bytes);
}

PyTypeObject SOURCE_TYPE = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "optfleet._core.Source",
    .tp_basicsize = sizeof(source_t),
    .tp_new = source_new,
    .tp_dealloc = (destructor)source_dealloc,
    .tp_methods = (PyMethodDef[]){{"files", METHOD(source_files), METH_NOARGS}, {0}},
    .tp_getset = (PyGetSetDef[]){{"size", (getter)source_size}, {0}},
};

static PyObject *program_new(PyTypeObject *type, PyObject *arguments,
                             PyObject *Py_UNUSED(keywords)) {
    fleet_t *fleet = NULL;
    source_t *source = NULL;
    if (!PyArg_ParseTuple(arguments, "O!O!", &FLEET_TYPE, &fleet, &SOURCE_TYPE, &source)) {
        return NULL;
    }
    program_t *made = (program_t *)type->tp_alloc(type, 0);
    if (!made) {
        return NULL;
    }
    made->fleet = (fleet_t *)Py_NewRef(fleet);
    err_t err;
    if (fleet_enter(fleet, &err) != OPTFLEET_OK) {
        Py_DECREF(made);
        return errors_raise(&err);
    }
    made->program = optfleet_program_new(fleet->session, source->source);
    fleet_leave(fleet);
    return &made->base;
}

static void program_dealloc(program_t *program) {
    fleet_discard(program->fleet, (deferred_free_t){.program = program->program});
    Py_DECREF(program->fleet);
    PyObject_Free(program);
}

PyTypeObject PROGRAM_TYPE = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "optfleet._core.Program",
    .tp_basicsize = sizeof(program_t),
    .tp_new = program_new,
    .tp_dealloc = (destructor)program_dealloc,
};
