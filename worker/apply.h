// The worker's side of common/env/apply.h.
#ifndef WORKER_APPLY_H
#define WORKER_APPLY_H

#include "common/env/apply.h"

// Returns the exit status. It frees little, so the process should end.
int apply_main(int argc, char **argv);

#endif
