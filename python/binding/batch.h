// The functions of _core that work on a list of environments with one turn at the gate.
#ifndef PYTHON_BINDING_BATCH_H
#define PYTHON_BINDING_BATCH_H

#include "python/binding/module.h"

extern PyMethodDef BATCH_FUNCTIONS[];

#endif
