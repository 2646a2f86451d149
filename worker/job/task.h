// Carries out one item: finds or rebuilds its state, takes its steps, and observes.
#ifndef WORKER_JOB_TASK_H
#define WORKER_JOB_TASK_H

#include "worker/job/store.h"
#include "worker/observe/observe.h"
#include "worker/run/runner.h"

// Work inside LLVM, which may crash, hang or eat memory.
typedef struct {
    phase_t phase;
    size_t index; // of the action, in PHASE_PASS
    digest_t state;
    uint64_t instructions;
} stage_t;

typedef struct {
    engine_t *engine;
    store_t *store;
    bool reuse;
    bool shared_start; // an item that waits starts from the same state

    // Called around each stage. Between the two, another thread may call store_find().
    // `leave` returns false if the item is no longer wanted.
    void (*enter)(void *context, const stage_t *stage);
    bool (*leave)(void *context);
    void *context;

    observer_t *observer;

    // For items with a manifest. `pulse` starts a stage's time limit anew, and returns true if the
    // item is no longer wanted.
    runner_t *runner;
    bool (*pulse)(void *context);
    uint64_t memory_mb; // for items that name none
} task_tools_t;

// The result borrows from `arena`. Returns false if the item was abandoned.
bool task_run(const task_tools_t *tools, const item_t *item, arena_t *arena, result_t *result);

#endif
