// The loop in plain C that `python -m optfleet.bench` measures the package against.
#ifndef PYTHON_BINDING_BENCH_H
#define PYTHON_BINDING_BENCH_H

#include "python/binding/module.h"

extern PyMethodDef BENCH_FUNCTIONS[];

#endif
