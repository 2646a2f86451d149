#include "broker/core/outbox.h"

#include "broker/core/events.h"

// Takes the frame.
static void post(broker_t *broker, slice_t route, buffer_t frame) {
    const peer_t *peer = table_get(broker->routes, route);
    list_append(&broker->envelopes, &envelope_new(route, frame, peer ? peer->unread : NULL)->node);
}

static void post_message(broker_t *broker, slice_t route, const message_t *message,
                         const batch_t *batch) {
    if (route.data) {
        buffer_t frame = {0};
        encode_batched(&frame, message, batch);
        post(broker, route, frame);
    }
}

void outbox_send(broker_t *broker, slice_t route, const message_t *message) {
    post_message(broker, route, message, NULL);
}

void outbox_forward(broker_t *broker, slice_t route, slice_t frame) {
    if (route.data) {
        buffer_t copy = {0};
        buffer_append(&copy, frame.data, frame.size);
        post(broker, route, copy);
    }
}

void outbox_refuse(broker_t *broker, slice_t route, const err_t *err) {
    broker->counters.refusals++;
    events_refusal(broker, err);
    message_t refused = {
        .type = MESSAGE_REFUSED, .error = err->status, .message = slice_of(err->message)};
    outbox_send(broker, route, &refused);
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
        outbox_send(broker, peer->route, &cancel);
    }
    outbox_discard(peer);
}

static void note_outbox(broker_t *broker, peer_t *peer) {
    if (batch_is_full(&peer->batch) || peer->worker.cancels.count == WIRE_MAX_ITEMS) {
        flush_peer(broker, peer);
    } else if (!peer->with_output.list) {
        list_append(&broker->with_output, &peer->with_output);
    }
}

void outbox_result(broker_t *broker, peer_t *client, const result_t *result) {
    batch_add_result(&client->batch, result);
    note_outbox(broker, client);
}

void outbox_item(broker_t *broker, peer_t *worker, const item_t *item) {
    batch_add_item(&worker->batch, item);
    note_outbox(broker, worker);
}

void outbox_cancel(broker_t *broker, peer_t *worker, uint64_t ticket) {
    worker_t *own = &worker->worker;
    own->cancels.at =
        memory_grow(own->cancels.at, &own->cancels_capacity, own->cancels.count + 1, sizeof ticket);
    own->cancels.at[own->cancels.count++] = ticket;
    note_outbox(broker, worker);
}

void outbox_flush(broker_t *broker) {
    while (broker->with_output.first) {
        flush_peer(broker, LIST_OWNER(broker->with_output.first, peer_t, with_output));
    }
}

void outbox_discard(peer_t *peer) {
    batch_clear(&peer->batch);
    peer->worker.cancels.count = 0;
    list_remove(&peer->with_output);
}
