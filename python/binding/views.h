// What the views of observations need from C: the names of entries, and Inst2vec's vocabulary.
#ifndef PYTHON_BINDING_VIEWS_H
#define PYTHON_BINDING_VIEWS_H

#include "python/binding/module.h"

bool views_add_to(PyObject *module);

#endif
