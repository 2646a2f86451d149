// The worker is an executable of its own, so that only its hosts need LLVM.
#ifndef CLI_FLEET_WORKER_H
#define CLI_FLEET_WORKER_H

#include "common/os/process.h"

// Adds its path to an empty command line.
status_t worker_locate(argv_t *argv, err_t *err);

#endif
