// Sequences whose client wants only the last state's id.
//
// A worker then skips the ids between, so the cache cannot learn those steps. It learns the whole
// sequence instead, and notes each prefix. A prefix that comes a second time is taken step by step,
// so related sequences soon share their steps, and unrelated ones never pay for that.
#ifndef BROKER_CORE_SEQUENCE_H
#define BROKER_CORE_SEQUENCE_H

#include "broker/core/state.h"

// Stands in the cache for an action. No pipeline starts like it.
typedef struct {
    char nul;
    digest_t digest;
} sequence_name_t;

// Of all the item's actions.
sequence_name_t sequence_name(broker_t *broker, const item_t *item);

// Completes the job's steps, if the cache has its whole sequence.
void sequence_recall(broker_t *broker, job_t *job);

// How many of the actions that are sent to a worker need no id.
size_t sequence_unseen(broker_t *broker, job_t *job);

#endif
