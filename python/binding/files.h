// The commands' own ways of checking and writing an output, for the package.
#ifndef PYTHON_BINDING_FILES_H
#define PYTHON_BINDING_FILES_H

#include "python/binding/module.h"

extern PyMethodDef FILES_FUNCTIONS[];

#endif
