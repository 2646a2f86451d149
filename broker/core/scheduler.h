// Which worker runs which job. A job goes where its state is live, and moves when that pays.
#ifndef BROKER_CORE_SCHEDULER_H
#define BROKER_CORE_SCHEDULER_H

#include "broker/core/state.h"

// Takes ready jobs from each client in turn, evens out the loads, and fills the workers' windows.
void scheduler_run(broker_t *broker);

// Called after a client's request. Clients take turns, but a turn is of little use behind the deep
// queues that suit a big batch. So while a client with few jobs shares the fleet with such a batch,
// the queues are kept short.
void scheduler_shorten_queues(broker_t *broker, const peer_t *client);

// A worker's timer: frees the jobs that wait behind a slow one.
void scheduler_watch(broker_t *broker, peer_t *worker);

// Requeues the jobs that have not been sent to the worker.
void scheduler_release_unsent(broker_t *broker, peer_t *worker);

// Requeues all but the first `kept` of those that have.
void scheduler_release_sent(broker_t *broker, peer_t *worker, size_t kept);

#endif
