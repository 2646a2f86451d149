// The outbox. Results, items and cancellations gather per peer, and leave as one frame each.
#ifndef BROKER_CORE_MAIL_H
#define BROKER_CORE_MAIL_H

#include "broker/core/state.h"

// These do nothing for an absent route.
void mail_send(broker_t *broker, slice_t route, const message_t *message);
void mail_forward(broker_t *broker, slice_t route, slice_t frame);
void mail_refuse(broker_t *broker, slice_t route, const err_t *err);

void mail_result(broker_t *broker, peer_t *client, const result_t *result);
void mail_item(broker_t *broker, peer_t *worker, const item_t *item);
void mail_cancel(broker_t *broker, peer_t *worker, uint64_t ticket);

// A peer's meter counts the bytes of its letters that have not been destroyed, and outlives it.
void mail_open(peer_t *peer);
void mail_close(peer_t *peer);
size_t mail_unread_bytes(const peer_t *peer);

// Such a client's jobs wait, since each answer would add to the pile.
static inline bool mail_is_clogged(const peer_t *client) {
    return mail_unread_bytes(client) > WIRE_UNREAD_BYTES;
}

// Turns all that has gathered into letters.
void mail_flush(broker_t *broker);

// Forgets what has gathered for one peer.
void mail_discard(peer_t *peer);

#endif
