// Keeps a number of job processes running, and kills those that pass a limit.
//
// It has no socket and no threads, so it can fork a replacement in a millisecond, with LLVM already
// set up. The replacement tells the broker how its predecessor died.
#ifndef WORKER_SUPERVISOR_H
#define WORKER_SUPERVISOR_H

#include "worker/job/job.h"

// Runs until asked to stop, or until a job gives up.
status_t supervisor_run(const job_options_t *options, size_t jobs, engine_t *engine, err_t *err);

#endif
