// Finds the C compiler that links programs on this host.
#ifndef WORKER_RUN_LINKER_H
#define WORKER_RUN_LINKER_H

#include "common/base/memory.h"

// Gives the absolute path of $OPTFLEET_LINKER, or else of the best clang or cc, as a new string.
status_t linker_find(char **path, err_t *err);

#endif
