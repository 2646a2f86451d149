// A job process: one worker of the fleet, which runs one item at a time.
//
// The main thread owns the link and the store, under a lock that it gives up only while it is
// inside LLVM. A second thread then stands in for it, so that during a slow pass finished results
// still leave, states can be fetched, cancellations arrive and pings go out. No message crosses
// between the threads.
#ifndef WORKER_JOB_JOB_H
#define WORKER_JOB_JOB_H

#include "worker/ir/engine.h"
#include "worker/job/slot.h"

typedef struct {
    const char *endpoint;
    const char *keys;
    const char *name;
    uint64_t timeout_ms; // for items that name none; 0 for the default
    uint64_t memory_mb;
    uint64_t spare_store_mb;
    uint64_t store_mb;
    uint64_t drain_ms; // from a stop signal until the supervisor kills what is left
    bool timing_only;
    bool allow_unconfined;
} job_options_t;

// Serves until refused, or drained after a stop signal.
// `death` is how the slot's last job ended, or null.
status_t job_serve(const job_options_t *options, engine_t *engine, slot_t *slot,
                   const death_t *death, err_t *err);

#endif
