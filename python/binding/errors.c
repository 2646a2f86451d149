#include "python/binding/errors.h"

#include "python/binding/values.h"

PyObject *errors_raise(const err_t *err) {
    PyObject *errors = PyErr_Occurred() ? NULL : PyImport_ImportModule("optfleet.errors");
    PyObject *exception = errors ? PyObject_CallMethod(errors, "from_status", "iN", err->status,
                                                       values_text(err->message))
                                 : NULL;
    if (exception) {
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    }
    Py_XDECREF(exception);
    Py_XDECREF(errors);
    return NULL;
}

PyObject *errors_result(status_t status, const err_t *err) {
    return status == OPTFLEET_OK ? Py_NewRef(Py_None) : errors_raise(err);
}

bool errors_check_signals(void *Py_UNUSED(unused)) {
    PyGILState_STATE state = PyGILState_Ensure();
    bool raised = PyErr_Occurred() || PyErr_CheckSignals() != 0;
    PyGILState_Release(state);
    return raised;
}
