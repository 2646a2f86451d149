// The ProGraML graph of a module, as flat arrays, in time linear in the size of the graph.
// docs/reference/observations.md defines it. The order of nodes and edges follows from the module
// alone.
#ifndef WORKER_OBSERVE_GRAPH_H
#define WORKER_OBSERVE_GRAPH_H

#include "common/base/memory.h"

#include <llvm-c/Core.h>

enum { GRAPH_MOST_EDGES = 8000000 };

// Appends the arrays; with `full`, also the printed text of each node. Fails with
// OPTFLEET_OVERLOADED, since a call has an edge from every exit of its callee.
status_t graph_write(LLVMModuleRef module, bool full, buffer_t *arrays, err_t *err);

#endif
