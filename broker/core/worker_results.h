// What a worker's results, and its death, mean for its jobs. Nothing else fills the cache.
#ifndef BROKER_CORE_WORKER_RESULTS_H
#define BROKER_CORE_WORKER_RESULTS_H

#include "broker/core/state.h"

void worker_results_on_reply(broker_t *broker, peer_t *worker, const message_t *reply);

// Empties the worker's list of sent jobs. If `death` names none of them, all are under suspicion.
void worker_results_on_death(broker_t *broker, peer_t *worker, const death_t *death);

#endif
