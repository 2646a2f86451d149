// optfleet._core: what its files share. python/optfleet/_core.pyi states each call's contract.
//
// Threads. Whatever changes a fleet, program or environment holds both the GIL and the fleet's
// gate, so either is enough to read an episode. Waits hold only the gate. No Python object is made
// or released inside the gate, since that can run code which wants the gate too.
#ifndef PYTHON_BINDING_MODULE_H
#define PYTHON_BINDING_MODULE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "common/base/memory.h"

#include <optfleet.h>

// For a table of methods, whatever the function's calling convention.
#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

// The exception that stands for an error, or null with another one set.
PyObject *module_exception(const err_t *err);

// Raises that, unless a signal handler has raised already. Returns null.
PyObject *module_raise(const err_t *err);

// None, or module_raise().
PyObject *module_result(status_t status, const err_t *err);

#endif
