// What module.c puts in optfleet._core, from the files that no other file needs.
#ifndef PYTHON_BINDING_EXPORTS_H
#define PYTHON_BINDING_EXPORTS_H

#include "python/binding/errors.h"

extern PyMethodDef BATCH_FUNCTIONS[];
extern PyMethodDef BENCH_FUNCTIONS[];
extern PyMethodDef DATASET_FUNCTIONS[];
extern PyMethodDef FILES_FUNCTIONS[];
extern PyMethodDef VIEWS_FUNCTIONS[];
extern PyTypeObject DATASET_TYPE;

#endif
