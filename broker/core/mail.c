#include "broker/core/mail.h"

#include "broker/core/news.h"

#include <stdatomic.h>

// One more than the unread bytes while its peer lives, so that the last to leave can free it.
struct meter {
    _Atomic size_t bytes;
};

static void discharge(struct meter *meter, size_t bytes) {
    if (meter && atomic_fetch_sub(&meter->bytes, bytes) == bytes) {
        free(meter);
    }
}

void mail_open(peer_t *peer) {
    peer->meter = memory_new(1, sizeof *peer->meter);
    atomic_init(&peer->meter->bytes, 1);
}

void mail_close(peer_t *peer) {
    mail_discard(peer);
    discharge(peer->meter, 1);
    peer->meter = NULL;
}

size_t mail_unread_bytes(const peer_t *peer) {
    return atomic_load(&peer->meter->bytes) - 1;
}

static size_t letter_bytes(const letter_t *letter) {
    return sizeof *letter + letter->frame.capacity;
}

// Takes the frame.
static void post(broker_t *broker, slice_t route, buffer_t frame) {
    letter_t *letter = memory_new(1, sizeof *letter + route.size);
    letter->route = (slice_t){memcpy(letter + 1, route.data, route.size), route.size};
    letter->frame = frame;
    const peer_t *peer = table_get(broker->routes, route);
    if (peer) {
        letter->meter = peer->meter;
        atomic_fetch_add(&letter->meter->bytes, letter_bytes(letter));
    }
    list_append(&broker->letters, &letter->node);
}

void letter_destroy(letter_t **letter) {
    if (*letter) {
        discharge((*letter)->meter, letter_bytes(*letter));
        buffer_release(&(*letter)->frame);
        free(*letter);
        *letter = NULL;
    }
}

static void post_message(broker_t *broker, slice_t route, const message_t *message,
                         const batch_t *batch) {
    if (route.data) {
        buffer_t frame = {0};
        encode_batched(&frame, message, batch);
        post(broker, route, frame);
    }
}

void mail_send(broker_t *broker, slice_t route, const message_t *message) {
    post_message(broker, route, message, NULL);
}

void mail_forward(broker_t *broker, slice_t route, slice_t frame) {
    if (route.data) {
        buffer_t copy = {0};
        buffer_append(&copy, frame.data, frame.size);
        post(broker, route, copy);
    }
}

void mail_refuse(broker_t *broker, slice_t route, const err_t *err) {
    broker->counters.refusals++;
    news_refusal(broker, err);
    message_t refused = {
        .type = MESSAGE_REFUSED, .error = err->status, .message = slice_of(err->message)};
    mail_send(broker, route, &refused);
}

// Items go first, since a cancellation may name one of them.
static void flush_peer(broker_t *broker, peer_t *peer) {
    if (peer->batch.count > 0) {
        message_t message = {.type = peer->role == ROLE_WORKER ? MESSAGE_REQUEST : MESSAGE_REPLY};
        post_message(broker, peer->route, &message, &peer->batch);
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
