// A graph's arrays as JSON.
#ifndef CLI_GRAPH_H
#define CLI_GRAPH_H

#include "common/env/arrays.h"

#include <cjson/cJSON.h>

// Of a Programl value: CompilerGym's ProgramlJson, which is networkx's node-link form.
cJSON *graph_as_links(slice_t arrays);

// Of a ProgramlArrays value: lists under the names that they have in Python.
cJSON *graph_as_lists(slice_t arrays);

#endif
