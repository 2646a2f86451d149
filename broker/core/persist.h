// The core's side of the cache on disk: which results go there, and the jobs that wait for it. The
// shell carries the records of cache_record.h each way. What is found enters the cache in memory.
//
// Only results that follow from a state and the software are saved: never a failure, which may be
// the host's doing, nor anything that was linked or run. Without the option, all this does nothing.
#ifndef BROKER_CORE_PERSIST_H
#define BROKER_CORE_PERSIST_H

#include "broker/core/cache_record.h"
#include "broker/core/options.h"
#include "common/env/space.h"
#include "common/wire/message.h"

enum { PERSIST_PATIENCE_MS = 2000 }; // after this much silence, jobs go on without the disk

struct cJSON;

// ---- For the shell

// Fills the empty `records` with what is next for the disk, if anything is.
void persist_take(broker_t *broker, buffer_t *records);

// Takes one record from the disk.
void persist_receive(broker_t *broker, const cache_record_t *record);

// The disk will not answer what it was asked. Jobs go on without it until it sends a record.
void persist_suspend(broker_t *broker, const char *why);

// ---- For the core

// Notes the software of a worker that joins.
void persist_greet(broker_t *broker, const message_t *hello);

// Gives up on a disk that is silent.
void persist_tick(broker_t *broker);

// Each saves a worker's result. A null `step` or `load` withdraws one that a replay did not repeat.
void persist_step(broker_t *broker, const digest_t *state, slice_t action, const step_t *step);
void persist_load(broker_t *broker, const item_t *item, const result_t *load);

// Comes before cache_add_value(), since a value that is in memory has been saved already.
void persist_value(broker_t *broker, const digest_t *state, query_t query, const value_t *value);

// Adds `disk_cache` to a status report.
void persist_report(const broker_t *broker, struct cJSON *report);

#endif
