// A Programl graph as Python's pickle of a networkx.MultiDiGraph.
#ifndef LOGGER_RECORD_PICKLE_H
#define LOGGER_RECORD_PICKLE_H

#include "common/base/memory.h"

// `arrays` is a value of the space Programl. Appends to `out`.
status_t pickle_graph(slice_t arrays, buffer_t *out, err_t *err);

#endif
