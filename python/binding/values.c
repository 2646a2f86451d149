#include "python/binding/values.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "vectors are copied as they arrive");

enum { OUTCOME_COUNT = OPTFLEET_EVAL_FAILED + 1, RESULT_FIELDS = 10 };

// Set once, at import. Arrays come from numpy.empty, so one build suits every release of NumPy.
static struct {
    PyObject *empty;
    PyObject *dtypes[ELEMENT_COUNT];
    PyObject *outcomes[OUTCOME_COUNT];
    PyTypeObject *result;
} known;

static bool import_numpy(void) {
    static const char *const NAMES[] = {"bool", "int64", "float64", "object"};
    PyObject *numpy = PyImport_ImportModule("numpy");
    known.empty = numpy ? PyObject_GetAttrString(numpy, "empty") : NULL;
    for (size_t i = 0; i < ELEMENT_COUNT && !PyErr_Occurred(); i++) {
        known.dtypes[i] = PyObject_CallMethod(numpy, "dtype", "s", NAMES[i]);
    }
    Py_XDECREF(numpy);
    return !PyErr_Occurred();
}

bool values_start(PyObject *module) {
    static PyStructSequence_Field fields[RESULT_FIELDS + 1] = {
        {"observation"}, {"reward"}, {"terminated"},    {"truncated"}, {"outcome"},
        {"message"},     {"passed"}, {"had_no_effect"}, {"state_id"},  {"values"},
    };
    static PyStructSequence_Desc result = {"optfleet._core.Result", NULL, fields, RESULT_FIELDS};
    for (size_t i = 0; i < OUTCOME_COUNT; i++) {
        known.outcomes[i] = PyUnicode_InternFromString(optfleet_outcome_name((outcome_t)i));
    }
    known.result = import_numpy() ? PyStructSequence_NewType(&result) : NULL;
    return known.result && PyModule_AddType(module, known.result) == 0;
}

PyObject *values_text(const char *text) {
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace")
                : Py_NewRef(Py_None);
}

PyObject *values_path(const char *path) {
    return path ? PyUnicode_DecodeFSDefault(path) : Py_NewRef(Py_None);
}

PyObject *values_state_id(const optfleet_env_t *env) {
    optfleet_id_t id = optfleet_env_state(env);
    size_t size = id.text[0] ? sizeof id.text - 1 : 0;
    PyObject *text = PyUnicode_New((Py_ssize_t)size, 127); // ASCII, so there is nothing to decode
    if (text) {
        memcpy(PyUnicode_DATA(text), id.text, size);
    }
    return text;
}

PyObject *values_outcome(optfleet_outcome_t outcome) {
    return (size_t)outcome < OUTCOME_COUNT ? Py_NewRef(known.outcomes[outcome])
                                           : values_text(optfleet_outcome_name(outcome));
}

PyObject *values_array(element_t element, size_t rows, size_t columns, void **data) {
    PyObject *shape = columns ? Py_BuildValue("nn", (Py_ssize_t)rows, (Py_ssize_t)columns)
                              : PyLong_FromSize_t(rows);
    PyObject *arguments[] = {shape, known.dtypes[element]};
    PyObject *array = shape ? PyObject_Vectorcall(known.empty, arguments, 2, NULL) : NULL;
    Py_XDECREF(shape);
    Py_buffer view;
    if (!array || PyObject_GetBuffer(array, &view, PyBUF_WRITABLE) != 0) {
        Py_XDECREF(array);
        return NULL;
    }
    *data = view.buf;
    PyBuffer_Release(&view);
    return array;
}

static PyObject *vector_of(const optfleet_value_t *value) {
    void *data = NULL;
    element_t element = value->kind == OPTFLEET_REALS ? ELEMENT_FLOAT64 : ELEMENT_INT64;
    PyObject *array = values_array(element, value->bytes / sizeof(int64_t), 0, &data);
    if (array) {
        memcpy(data, value->data, value->bytes);
    }
    return array;
}

PyObject *values_observation(const optfleet_value_t *value) {
    switch (value->kind) {
    case OPTFLEET_INTEGER:
        return PyLong_FromLongLong(value->integer);
    case OPTFLEET_TEXT:
        return PyUnicode_DecodeUTF8(value->data, (Py_ssize_t)value->bytes, "replace");
    case OPTFLEET_BYTES:
        return PyBytes_FromStringAndSize(value->data, (Py_ssize_t)value->bytes);
    case OPTFLEET_VECTOR:
    case OPTFLEET_REALS:
        return vector_of(value);
    case OPTFLEET_NONE:
        break;
    }
    Py_RETURN_NONE;
}

static slice_t numbers_of(const optfleet_value_t *value) {
    if (value->kind == OPTFLEET_INTEGER) {
        return (slice_t){(const char *)&value->integer, sizeof value->integer};
    }
    return (slice_t){value->data, value->kind == OPTFLEET_VECTOR ? value->bytes : 0};
}

PyObject *values_observations(const optfleet_result_t *const *results, size_t count) {
    size_t row_bytes = count ? numbers_of(&results[0]->observation).size : 0;
    for (size_t i = 0; i < count && row_bytes; i++) {
        row_bytes = numbers_of(&results[i]->observation).size == row_bytes ? row_bytes : 0;
    }
    void *data = NULL;
    PyObject *all = row_bytes
                        ? values_array(ELEMENT_INT64, count, row_bytes / sizeof(int64_t), &data)
                        : PyList_New(0);
    for (size_t i = 0; all && i < count; i++) {
        if (row_bytes) {
            memcpy((char *)data + i * row_bytes, numbers_of(&results[i]->observation).data,
                   row_bytes);
        } else {
            values_append(&all, values_observation(&results[i]->observation));
        }
    }
    return all;
}

PyObject *values_result(const optfleet_env_t *env, const optfleet_result_t *result) {
    PyObject *values = PyList_New(0);
    for (size_t i = 0; values && i < result->value_count; i++) {
        values_append(&values, values_observation(&result->values[i]));
    }
    PyObject *fields[RESULT_FIELDS] = {
        values ? values_observation(&result->observation) : NULL,
        PyFloat_FromDouble(result->reward),
        PyBool_FromLong(result->terminated),
        PyBool_FromLong(result->truncated),
        values_outcome(result->outcome),
        values_text(result->message),
        PyLong_FromSize_t(result->passed),
        PyBool_FromLong(result->had_no_effect),
        values_state_id(env),
        values,
    };
    PyObject *record = PyStructSequence_New(known.result);
    for (Py_ssize_t i = 0; i < RESULT_FIELDS; i++) {
        if (record && fields[i]) {
            PyStructSequence_SetItem(record, i, fields[i]);
        } else {
            Py_XDECREF(fields[i]);
            Py_CLEAR(record);
        }
    }
    return record;
}

void values_append(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item) != 0) {
        Py_CLEAR(*list);
    }
    Py_XDECREF(item);
}

const char **values_read_strings(PyObject *tuple, const char *format) {
    const char **texts = memory_new((size_t)PyTuple_GET_SIZE(tuple) + 1, sizeof *texts);
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple); i++) {
        if (!PyArg_Parse(PyTuple_GET_ITEM(tuple, i), format, &texts[i])) {
            free((void *)texts);
            return NULL;
        }
    }
    return texts;
}

status_t values_read_action(PyObject *object, optfleet_action_t *action, err_t *err) {
    *action = (optfleet_action_t){0};
    bool is_text = PyUnicode_Check(object);
    if (is_text) {
        PyArg_Parse(object, "s", &action->text);
    } else {
        action->index = PyNumber_AsSsize_t(object, NULL); // too large is still out of range
    }
    if (!PyErr_Occurred()) {
        return OPTFLEET_OK;
    }
    if (PyErr_ExceptionMatches(PyExc_Exception)) {
        PyErr_Clear();
    }
    return is_text ? err_set(err, OPTFLEET_BAD_ACTION, "an action holds only printable ASCII")
                   : err_set(err, OPTFLEET_BAD_ACTION,
                             "an action is an integer, a flag or a pipeline, not this %.100s",
                             Py_TYPE(object)->tp_name);
}
