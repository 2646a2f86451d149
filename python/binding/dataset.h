// _core.Dataset, and the functions on datasets.
#ifndef PYTHON_BINDING_DATASET_H
#define PYTHON_BINDING_DATASET_H

#include "python/binding/module.h"

bool dataset_add_to(PyObject *module);

#endif
