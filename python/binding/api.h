// What every file of optfleet._core starts from. python/optfleet/_core.pyi states each call's
// contract.
//
// Threads. Whatever changes a fleet, program or environment holds both the GIL and the fleet's
// lock, so either is enough to read an episode. Waits hold only the lock. No Python object is made
// or released while it is held, since that can run code which wants the lock too.
#ifndef PYTHON_BINDING_API_H
#define PYTHON_BINDING_API_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "common/base/memory.h"

#include <optfleet.h>

// For a table of methods, whatever the function's calling convention.
#define METHOD(function) ((PyCFunction)(void (*)(void))(function))

#endif
