// From the library's errors to Python's exceptions.
#ifndef PYTHON_BINDING_ERRORS_H
#define PYTHON_BINDING_ERRORS_H

#include "python/binding/api.h"

// Raises the exception that stands for `err`, unless one is raised already. Returns null.
PyObject *errors_raise(const err_t *err);

// None, or errors_raise().
PyObject *errors_result(status_t status, const err_t *err);

// An optfleet_interrupt_t for a thread that has released the GIL: whether a signal handler raised.
bool errors_check_signals(void *unused);

#endif
