// What the views of observations need from C: the names of entries, and Inst2vec's vocabulary.
#include "python/binding/exports.h"

#include "common/env/entries.h"
#include "python/binding/values.h"

#include <optfleet/observation.h>

// Loaded at first use, under the GIL, and kept for the life of the process.
static optfleet_inst2vec_t *inst2vec;

static PyObject *space_entries(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *space = NULL;
    PyObject *names = PyArg_ParseTuple(arguments, "s", &space) ? PyList_New(0) : NULL;
    for (size_t i = 0; names && optfleet_space_entry(space, i); i++) {
        values_append(&names, values_text(optfleet_space_entry(space, i)));
    }
    return names;
}

static PyObject *lexed_categories(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    PyObject *names = PyList_New(0);
    for (size_t i = 0; names && i < entries_count(SPACE_LEXED); i++) {
        values_append(&names, values_text(entries_lexed_category(i)));
    }
    return names;
}

static bool load(void) {
    err_t err;
    return inst2vec || optfleet_inst2vec_open(&inst2vec, &err) == OPTFLEET_OK || errors_raise(&err);
}

static PyObject *inst2vec_encode(PyObject *Py_UNUSED(module), PyObject *arguments) {
    const char *text = NULL;
    Py_ssize_t size = 0;
    int exact = 0;
    if (!PyArg_ParseTuple(arguments, "s#p", &text, &size, &exact) || !load()) {
        return NULL;
    }
    optfleet_value_t statements = {OPTFLEET_TEXT, 0, text, (size_t)size};
    size_t count = optfleet_inst2vec_encode(inst2vec, &statements, exact, NULL, 0);
    void *data = NULL;
    PyObject *indices = values_array(ELEMENT_INT64, count, 0, &data);
    if (indices) {
        optfleet_inst2vec_encode(inst2vec, &statements, exact, data, count);
    }
    return indices;
}

static PyObject *inst2vec_vectors(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    size_t bytes = sizeof(float) * OPTFLEET_INST2VEC_WIDTH * (OPTFLEET_INST2VEC_UNKNOWN + 1);
    return load() ? PyMemoryView_FromMemory((char *)optfleet_inst2vec_vectors(inst2vec),
                                            (Py_ssize_t)bytes, PyBUF_READ)
                  : NULL;
}

PyMethodDef VIEWS_FUNCTIONS[] = {
    {"space_entries", space_entries, METH_VARARGS},
    {"lexed_categories", lexed_categories, METH_NOARGS},
    {"inst2vec_encode", inst2vec_encode, METH_VARARGS},
    {"inst2vec_vectors", inst2vec_vectors, METH_NOARGS},
    {0},
};
