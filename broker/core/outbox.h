// The outbox. Results, items and cancellations gather per peer, and leave as one frame each.
#ifndef BROKER_CORE_OUTBOX_H
#define BROKER_CORE_OUTBOX_H

#include "broker/core/state.h"

// These do nothing for an absent route.
void outbox_send(broker_t *broker, slice_t route, const message_t *message);
void outbox_forward(broker_t *broker, slice_t route, slice_t frame);
void outbox_refuse(broker_t *broker, slice_t route, const err_t *err);

void outbox_result(broker_t *broker, peer_t *client, const result_t *result);
void outbox_item(broker_t *broker, peer_t *worker, const item_t *item);
void outbox_cancel(broker_t *broker, peer_t *worker, uint64_t ticket);

// Whether it has much left to read. Such a client's jobs wait, since each answer would add to the
// pile.
static inline bool outbox_is_backed_up(const peer_t *client) {
    return unread_counter_bytes(client->unread) > WIRE_UNREAD_BYTES;
}

// Turns all that has gathered into envelopes.
void outbox_flush(broker_t *broker);

// Forgets what has gathered for one peer.
void outbox_discard(peer_t *peer);

#endif
