// _core.Source and _core.Program.
#ifndef PYTHON_BINDING_PROGRAM_H
#define PYTHON_BINDING_PROGRAM_H

#include "python/binding/fleet.h"

typedef struct {
    PyObject base;
    fleet_t *fleet;
    optfleet_program_t *program;
} program_t;

extern PyTypeObject SOURCE_TYPE;
extern PyTypeObject PROGRAM_TYPE;

#endif
