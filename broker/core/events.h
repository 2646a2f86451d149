// What an operator hears of: events as they happen, and the latest failures in a report.
#ifndef BROKER_CORE_EVENTS_H
#define BROKER_CORE_EVENTS_H

#include "broker/core/state.h"

// `event` is "joined", "draining" or "left".
void events_peer(const broker_t *broker, const peer_t *peer, const char *event);

void events_refusal(const broker_t *broker, const err_t *err);

// An action failed at the worker, or its process ended. `action` may be absent.
void events_failure(broker_t *broker, const peer_t *worker, slice_t action, slice_t why);

#endif
