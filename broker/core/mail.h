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

// Turns all that has gathered into letters.
void mail_flush(broker_t *broker);

// Forgets what has gathered for one peer.
void mail_discard(peer_t *peer);

#endif
