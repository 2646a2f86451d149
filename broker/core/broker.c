#include "broker/core/broker.h"

#include "broker/core/dispatch.h"
#include "broker/core/job.h"
#include "broker/core/outbox.h"
#include "broker/core/peer.h"
#include "broker/core/persist.h"
#include "broker/core/report.h"
#include "broker/core/scheduler.h"
#include "broker/core/worker_results.h"

#include <czmq.h>

enum {
    BUSY_TICK_MS = 10,
    IDLE_TICK_MS = 50,
    // A longer gap means that the broker was suspended, which is no fault of its peers.
    LONGEST_GAP_MS = 200,
    BEHIND_MS = 250,
    HISTORIES_MB = 16,
    LOGGER_BACKLOG_MB = 64,
    IGNORE_AT_MB = 512, // of a client's unread replies
};

broker_t *broker_new(const broker_options_t *options) {
    broker_t *broker = memory_new(1, sizeof *broker);
    broker->options = *options;
    broker->outside_ms = INT64_MAX;
    broker->last_serial = options->first_serial;
    broker->routes = table_new(TABLE_UNLIMITED, NULL);
    broker->client_names = table_new(TABLE_UNLIMITED, NULL);
    broker->worker_names = table_new(TABLE_UNLIMITED, NULL);
    broker->workers = table_new(TABLE_UNLIMITED, NULL);
    broker->fetches = table_new(TABLE_UNLIMITED, NULL);
    broker->leaders = table_new(TABLE_UNLIMITED, NULL);
    broker->tickets = table_new(TABLE_UNLIMITED, NULL);
    broker->directory = table_new(options->directory_bytes, free);
    broker->blobs = table_new(options->blob_bytes, free);
    broker->histories = table_new(HISTORIES_MB * MIB, history_destroy);
    cache_open(&broker->cache, options->cache_bytes);
    return broker;
}

static envelope_t *pop_envelope(broker_t *broker) {
    node_t *node = list_pop(&broker->envelopes);
    return node ? LIST_OWNER(node, envelope_t, node) : NULL;
}

void broker_destroy(broker_t **broker) {
    broker_t *ended = *broker;
    *broker = NULL;
    if (!ended) {
        return;
    }
    ended->options.announce = NULL;
    LIST_EACH (node, &ended->peers) {
        peer_forget(ended, LIST_OWNER(node, peer_t, node));
    }
    INVARIANT(ended->slots + ended->jobs + table_count(ended->tickets) +
                  table_count(ended->leaders) ==
              0);
    for (envelope_t *envelope = pop_envelope(ended); envelope; envelope = pop_envelope(ended)) {
        envelope_destroy(&envelope);
    }
    table_t *tables[] = {ended->routes,  ended->client_names, ended->worker_names, ended->workers,
                         ended->fetches, ended->leaders,      ended->tickets,      ended->directory,
                         ended->blobs,   ended->histories};
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        table_destroy(&tables[i]);
    }
    cache_close(&ended->cache);
    buffer_release(&ended->persist.saves);
    heap_release(&ended->lightest);
    heap_release(&ended->timers);
    heap_release(&ended->backlogged);
    buffer_release(&ended->key);
    free(ended);
}

static void set_time(broker_t *broker, int64_t now_ms) {
    if (now_ms > broker->outside_ms) {
        int64_t gap_ms = now_ms - broker->outside_ms;
        broker->now_ms += gap_ms < LONGEST_GAP_MS ? gap_ms : LONGEST_GAP_MS;
    }
    broker->outside_ms = now_ms;
}

void broker_reject(broker_t *broker, slice_t route, const char *reason) {
    err_t err;
    err_format(&err, OPTFLEET_BAD_MESSAGE, "%s", reason);
    outbox_refuse(broker, route, &err);
}

static void note_rows(const broker_t *broker, client_t *client, const message_t *log) {
    uint64_t end = log->first + log->rows.count;
    if (client->rows_sent <= client->rows_saved) {
        client->rows_moved_ms = broker->now_ms;
    }
    client->rows_saved = log->base > client->rows_saved ? log->base : client->rows_saved;
    client->rows_sent = end > client->rows_sent ? end : client->rows_sent;
}

static bool logger_has_room(const broker_t *broker) {
    return broker->logger && broker->logger_backlog_bytes <= LOGGER_BACKLOG_MB * MIB &&
           unread_counter_bytes(broker->logger->unread) <= LOGGER_BACKLOG_MB * MIB;
}

// A client keeps its rows until they are acknowledged, so dropping them here loses nothing.
static void relay_log(broker_t *broker, peer_t *client, const packet_t *packet) {
    if (!slice_equal(packet->message.name, client->name)) {
        broker_reject(broker, client->route, "the 'name' of a log must be that of its sender");
        return;
    }
    note_rows(broker, &client->client, &packet->message);
    if (!logger_has_room(broker)) {
        broker->counters.logs_dropped++;
    } else {
        broker->counters.logs_relayed++;
        broker->logger_backlog_bytes += packet->bytes.size;
        outbox_forward(broker, broker->logger->route, packet->bytes);
    }
}

static void relay_logged(broker_t *broker, const packet_t *packet) {
    slice_t name = packet->message.name;
    peer_t *peer = name.size > 0 ? table_get(broker->client_names, name) : NULL;
    if (!peer) {
        return;
    }
    client_t *client = &peer->client;
    uint64_t next = packet->message.next;
    if (next > client->rows_saved && client->rows_sent > 0) {
        broker->counters.rows_saved += next - client->rows_saved;
        client->rows_saved = next;
        client->rows_moved_ms = broker->now_ms;
    }
    outbox_forward(broker, peer->route, packet->bytes);
}

// The one role that may send each type, where not all may.
static const role_t SENDERS[MESSAGE_UNKNOWN + 1] = {
    [MESSAGE_REQUEST] = ROLE_CLIENT, [MESSAGE_CANCEL] = ROLE_CLIENT, [MESSAGE_LOG] = ROLE_CLIENT,
    [MESSAGE_REPLY] = ROLE_WORKER,   [MESSAGE_BLOB] = ROLE_WORKER,   [MESSAGE_LOGGED] = ROLE_LOGGER,
    [MESSAGE_READ] = ROLE_CLIENT,    [MESSAGE_PAGE] = ROLE_LOGGER,
};

static void dispatch(broker_t *broker, peer_t *peer, packet_t *packet) {
    const message_t *message = &packet->message;
    switch (message->type) {
    case MESSAGE_REQUEST:
        job_admit_all(broker, peer, packet);
        scheduler_shorten_queues(broker, peer);
        break;
    case MESSAGE_CANCEL:
        for (size_t i = 0; i < message->ids.count; i++) {
            job_cancel(broker, peer, message->ids.at[i]);
        }
        break;
    case MESSAGE_REPLY:
        worker_results_on_reply(broker, peer, message);
        break;
    case MESSAGE_BLOB:
        dispatch_receive_blob(broker, peer, &message->blob);
        break;
    case MESSAGE_LOG:
    case MESSAGE_READ:
        relay_log(broker, peer, packet);
        break;
    case MESSAGE_LOGGED:
    case MESSAGE_PAGE:
        relay_logged(broker, packet);
        break;
    case MESSAGE_PING:
        peer_ping(broker, peer, message);
        break;
    case MESSAGE_STATUS:
        report_send(broker, peer->route);
        break;
    case MESSAGE_BYE:
        peer_forget(broker, peer);
        break;
    default: // a newer peer's
        break;
    }
}

static void handle(broker_t *broker, slice_t route, packet_t *packet) {
    message_type_t type = packet->message.type;
    peer_t *peer = table_get(broker->routes, route);
    if (type == MESSAGE_HELLO) {
        peer_greet(broker, route, &packet->message);
    } else if (!peer) {
        outbox_send(broker, route, &(message_t){.type = MESSAGE_WHO});
    } else if (SENDERS[type] != ROLE_NONE && SENDERS[type] != peer->role) {
        broker_reject(broker, route, "a peer of this role may not send that type of message");
    } else {
        peer->heard_ms = broker->now_ms;
        peer->probes = 0;
        if (peer == broker->logger) {
            broker->logger_backlog_bytes = 0;
        }
        dispatch(broker, peer, packet);
    }
}

void broker_receive(broker_t *broker, slice_t route, zframe_t **frame, int64_t now_ms) {
    set_time(broker, now_ms);
    peer_t *peer = table_get(broker->routes, route);
    if (peer && peer->role == ROLE_CLIENT &&
        (peer->client.ignored || unread_counter_bytes(peer->unread) > IGNORE_AT_MB * MIB)) {
        peer->client.ignored = true;
        zframe_destroy(frame);
        return;
    }
    err_t err;
    packet_t *packet = packet_decode(frame, &err);
    if (packet) {
        handle(broker, route, packet);
    } else {
        outbox_refuse(broker, route, &err);
    }
    packet_release(&packet);
}

void broker_fall_behind(broker_t *broker) {
    broker->behind_until_ms = broker->now_ms + BEHIND_MS;
}

int64_t broker_tick(broker_t *broker, int64_t now_ms) {
    set_time(broker, now_ms);
    if (broker->now_ms >= broker->tick_at_ms) {
        broker->tick_at_ms = broker->now_ms + BUSY_TICK_MS;
        persist_tick(broker);
        LIST_EACH (node, &broker->peers) {
            peer_watch(broker, LIST_OWNER(node, peer_t, node));
        }
    }
    bool busy = broker->slots > 0 || broker->turns.count > 0;
    return busy ? broker->tick_at_ms - broker->now_ms : IDLE_TICK_MS;
}

envelope_t *broker_next_envelope(broker_t *broker) {
    if (broker->envelopes.count == 0) {
        scheduler_run(broker);
        outbox_flush(broker);
    }
    return pop_envelope(broker);
}

void broker_undelivered(broker_t *broker, slice_t route, bool full) {
    peer_t *peer = table_get(broker->routes, route);
    if (peer && peer == broker->logger && full) {
        broker->counters.logs_dropped++;
    } else if (peer) {
        peer_disconnect(broker, peer);
    }
}
