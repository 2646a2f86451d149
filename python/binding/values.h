// Conversions between Python's values and the library's. A new kind of observation goes here.
#ifndef PYTHON_BINDING_VALUES_H
#define PYTHON_BINDING_VALUES_H

#include "python/binding/api.h"

// Imports NumPy and adds the type Result to the module.
bool values_start(PyObject *module);

// A str, with replacements for what is not UTF-8. None for null.
PyObject *values_text(const char *text);

PyObject *values_state_id(const optfleet_env_t *env);
PyObject *values_outcome(optfleet_outcome_t outcome);

// An observation, copied once into memory that Python owns.
PyObject *values_observation(const optfleet_value_t *value);

// The observations of a batch: one array with a row each for numbers, or else a list.
PyObject *values_observations(const optfleet_result_t *const *results, size_t count);

PyObject *values_result(const optfleet_env_t *env, const optfleet_result_t *result);

typedef enum {
    ELEMENT_BOOL,
    ELEMENT_INT64,
    ELEMENT_FLOAT64,
    ELEMENT_OBJECT,
    ELEMENT_COUNT
} element_t;

// A new array whose memory (unset, or for objects None) is at `*data`. No `columns` gives one
// dimension.
PyObject *values_array(element_t element, size_t rows, size_t columns, void **data);

// Takes `item`. If that is null or cannot be added, clears `*list`.
void values_append(PyObject **list, PyObject *item);

// The items of a tuple of str (`format` "s") or bytes ("y"). They borrow from it, and the caller
// frees the array.
const char **values_read_strings(PyObject *tuple, const char *format);

// A path as a str, as os.fsdecode() gives it. None for null.
PyObject *values_path(const char *path);

// An index or a str, which it borrows from.
status_t values_read_action(PyObject *object, optfleet_action_t *action, err_t *err);

#endif
