#include "broker/core/mail.h"

static buffer_t *post(broker_t *broker, slice_t route) {
    letter_t *letter = memory_new(1, sizeof *letter + route.size);
    letter->route = (slice_t){memcpy(letter + 1, route.data, route.size), route.size};
    list_append(&broker->letters, &letter->node);
    return &letter->frame;
}

void letter_destroy(letter_t **letter) {
    if (*letter) {
        buffer_release(&(*letter)->frame);
        free(*letter);
        *letter = NULL;
    }
}

void mail_send(broker_t *broker, slice_t route, const message_t *message) {
    if (route.data) {
        encode_message(post(broker, route), message);
    }
}

void mail_forward(broker_t *broker, slice_t route, slice_t frame) {
    if (route.data) {
        buffer_append(post(broker, route), frame.data, frame.size);
    }
}

void mail_refuse(broker_t *broker, slice_t route, const err_t *err) {
    broker->counters.refusals++;
    message_t refused = {
        .type = MESSAGE_REFUSED, .error = err->status, .message = slice_of(err->message)};
    mail_send(broker, route, &refused);
}

// Items go first, since a cancellation may name one of them.
static void flush_peer(broker_t *broker, peer_t *peer) {
    if (peer->batch.count > 0 && peer->route.data) {
        message_t message = {.type = peer->role == ROLE_WORKER ? MESSAGE_REQUEST : MESSAGE_REPLY};
        encode_batched(post(broker, peer->route), &message, &peer->batch);
    }
    if (peer->worker.cancels.count > 0) {
        message_t cancel = {.type = MESSAGE_CANCEL,
                            .ids = {peer->worker.cancels.at, peer->worker.cancels.count}};
        mail_send(broker, peer->route, &cancel);
    }
    mail_discard(peer);
}

static void note_mail(broker_t *broker, peer_t *peer) {
    if (batch_is_full(&peer->batch) || peer->worker.cancels.count == WIRE_MAX_ITEMS) {
        flush_peer(broker, peer);
    } else if (!peer->with_mail.list) {
        list_append(&broker->with_mail, &peer->with_mail);
    }
}

void mail_result(broker_t *broker, peer_t *client, const result_t *result) {
    batch_add_result(&client->batch, result);
    note_mail(broker, client);
}

void mail_item(broker_t *broker, peer_t *worker, const item_t *item) {
    batch_add_item(&worker->batch, item);
    note_mail(broker, worker);
}

void mail_cancel(broker_t *broker, peer_t *worker, uint64_t ticket) {
    worker_t *own = &worker->worker;
    own->cancels.at =
        memory_grow(own->cancels.at, &own->cancels_capacity, own->cancels.count + 1, sizeof ticket);
    own->cancels.at[own->cancels.count++] = ticket;
    note_mail(broker, worker);
}

void mail_flush(broker_t *broker) {
    while (broker->with_mail.first) {
        flush_peer(broker, LIST_OWNER(broker->with_mail.first, peer_t, with_mail));
    }
}

void mail_discard(peer_t *peer) {
    batch_clear(&peer->batch);
    peer->worker.cancels.count = 0;
    list_remove(&peer->with_mail);
}
