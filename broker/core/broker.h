// The broker as a state machine: frames and the time go in, and envelopes come out. It has no
// socket and no clock. A route is whatever bytes the transport names a connection by.
//
// The caller passes in any number of frames, ticks, and then takes envelopes until there are none.
// Work is placed only then, so that it is spread and sent in batches.
#ifndef BROKER_CORE_BROKER_H
#define BROKER_CORE_BROKER_H

#include "broker/core/envelope.h"
#include "broker/core/options.h"
#include "common/wire/packet.h"

broker_t *broker_new(const broker_options_t *options);
void broker_destroy(broker_t **broker);

// Takes a frame, which may hold anything.
void broker_receive(broker_t *broker, slice_t route, zframe_t **frame, int64_t now_ms);

// Tells a sender that what it sent is not a message.
void broker_reject(broker_t *broker, slice_t route, const char *reason);

// More frames wait than the caller has passed in. For a while, a worker's silence then moves no
// work: its results may be among them, and each move would put the broker further behind.
void broker_fall_behind(broker_t *broker);

// Runs the timers that are due. Returns how many milliseconds the caller may wait.
int64_t broker_tick(broker_t *broker, int64_t now_ms);

// The next frame to send, or null. The caller destroys it.
envelope_t *broker_next_envelope(broker_t *broker);

// What `status` gets. The caller deletes it.
struct cJSON *broker_report(broker_t *broker);

// An envelope could not be sent: the route's queue is `full`, or else its connection is gone.
void broker_undelivered(broker_t *broker, slice_t route, bool full);

#endif
