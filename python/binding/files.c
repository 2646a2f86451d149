// The commands' own ways of checking and writing an output, and of finding clang.
#include "python/binding/exports.h"

#include "client/program/clang.h"
#include "common/os/file.h"
#include "python/binding/values.h"

static PyObject *write_file(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *path = NULL;
    const char *content = NULL;
    Py_ssize_t bytes = 0;
    if (!PyArg_ParseTuple(arguments, "yy#", &path, &content, &bytes)) {
        return NULL;
    }
    err_t err;
    PyThreadState *thread = PyEval_SaveThread();
    status_t status = file_write(path, (slice_t){content, (size_t)bytes}, &err);
    PyEval_RestoreThread(thread);
    return errors_result(status, &err);
}

static PyObject *spare_database(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *path = NULL;
    err_t err;
    return PyArg_ParseTuple(arguments, "y", &path)
               ? errors_result(file_spare_database(path, NULL, &err), &err)
               : NULL;
}

static PyObject *identify(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *path = NULL;
    if (!PyArg_ParseTuple(arguments, "y", &path)) {
        return NULL;
    }
    if (file_is_stream(path)) {
        return Py_NewRef(Py_None);
    }
    SCOPED_TEXT identity = file_identity(path);
    PyObject *bytes = PyBytes_FromString(identity);
    return bytes;
}

static PyObject *find_clang(PyObject *Py_UNUSED(module), PyObject *arguments) {
    clang_t clang = {.subject = "a benchmark"};
    if (!PyArg_ParseTuple(arguments, "I", &clang.llvm_major)) {
        return NULL;
    }
    SCOPED_TEXT path = NULL;
    err_t err;
    PyObject *found =
        clang_find(&clang, &path, &err) == OPTFLEET_OK ? values_path(path) : errors_raise(&err);
    return found;
}

PyMethodDef FILES_FUNCTIONS[] = {
    {"find_clang", find_clang, METH_VARARGS},
    {"write_file", write_file, METH_VARARGS},
    {"spare_database", spare_database, METH_VARARGS},
    {"file_identity", identify, METH_VARARGS},
    {0},
};
