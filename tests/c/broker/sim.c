#include "tests/c/broker/sim.h"

#include <cjson/cJSON.h>
#include <czmq.h>

enum { LONGEST_SETTLE_MS = 600000 };

broker_options_t sim_options(void) {
    return (broker_options_t){.cache_bytes = 64 * MIB,
                              .directory_bytes = 64 * MIB,
                              .blob_bytes = MIB,
                              .pid = 7,
                              .host = "hub"};
}

sim_t *sim_open(broker_options_t options, size_t workers) {
    sim_t *sim = memory_new(1, sizeof *sim);
    sim->options = options;
    sim->broker = broker_new(&options);
    sim->restart_delay_ms = 20;
    sim->client = sim_add(sim, ROLE_CLIENT);
    for (size_t i = 0; i < workers; i++) {
        sim_add(sim, ROLE_WORKER);
    }
    sim_advance(sim, 2);
    return sim;
}

sim_t *sim_new(size_t workers) {
    return sim_open(sim_options(), workers);
}

void sim_destroy(sim_t **sim) {
    sim_t *ended = *sim;
    *sim = NULL;
    broker_destroy(&ended->broker);
    LIST_EACH (node, &ended->actors) {
        actor_t *actor = LIST_OWNER(node, actor_t, node);
        sim_disconnect(actor);
        sim_deliver_late(actor, true);
        stand_in_drop_work(actor);
        table_destroy(&actor->worker.store);
        for (size_t i = 0; i < COUNT_OF(actor->latest); i++) {
            packet_release(&actor->latest[i]);
        }
    }
    for (size_t i = 0; i < ended->asks.count; i++) {
        packet_release(&ended->asks.at[i]->packet);
    }
    free(ended->asks.at);
    arena_release(&ended->arena);
    free(ended);
}

actor_t *sim_add(sim_t *sim, role_t role) {
    actor_t *actor = arena_new(&sim->arena, 1, sizeof *actor);
    *actor = (actor_t){.sim = sim, .role = role, .pid = ++sim->last_number};
    text_print(actor->name, sizeof actor->name, "peer%" PRIu64, actor->pid);
    list_append(&sim->actors, &actor->node);
    sim_reconnect(actor);
    if (role == ROLE_WORKER) {
        CHECK(sim->worker_count < COUNT_OF(sim->workers));
        sim->workers[sim->worker_count++] = actor;
        actor->worker.store = table_new(TABLE_UNLIMITED, free);
    }
    return actor;
}

static packet_t *take_from_inbox(actor_t *actor) {
    node_t *node = list_pop(&actor->inbox);
    held_t *held = node ? LIST_OWNER(node, held_t, node) : NULL;
    packet_t *packet = held ? held->packet : NULL;
    free(held);
    return packet;
}

void sim_disconnect(actor_t *actor) {
    actor->connected = false;
    actor->joined = false;
    for (packet_t *packet = take_from_inbox(actor); packet; packet = take_from_inbox(actor)) {
        packet_release(&packet);
    }
}

void sim_reconnect(actor_t *actor) {
    sim_disconnect(actor);
    text_print(actor->route, sizeof actor->route, "%" PRIu64, ++actor->sim->last_number);
    actor->connected = true;
    actor->greet_ms = 0;
}

static void arrive(sim_t *sim, slice_t route, slice_t bytes) {
    zframe_t *frame = zframe_new(bytes.data, bytes.size);
    broker_receive(sim->broker, route, &frame, sim->now_ms);
}

void sim_send_bytes(actor_t *actor, slice_t bytes) {
    for (int copy = 0; actor->connected && copy <= actor->stutters; copy++) {
        if (actor->lagging) {
            envelope_t *envelope = memory_new(1, sizeof *envelope);
            envelope->route = arena_copy(&actor->sim->arena, slice_of(actor->route));
            buffer_append(&envelope->frame, bytes.data, bytes.size);
            list_append(&actor->late, &envelope->node);
        } else {
            arrive(actor->sim, slice_of(actor->route), bytes);
        }
    }
}

// Two connections have no order between them, so the open one's envelopes overtake the others.
void sim_deliver_late(actor_t *actor, bool lost) {
    actor->lagging = false;
    for (int round = 0; round < 2; round++) {
        LIST_EACH (node, &actor->late) {
            envelope_t *envelope = LIST_OWNER(node, envelope_t, node);
            bool open = actor->connected && slice_is(envelope->route, actor->route);
            if (round == 0 && !open) {
                continue;
            }
            if (open || !lost) {
                arrive(actor->sim, envelope->route, buffer_slice(&envelope->frame));
            }
            list_remove(node);
            envelope_destroy(&envelope);
        }
    }
}

void sim_restart_broker(sim_t *sim) {
    broker_destroy(&sim->broker);
    sim->options.first_serial += UINT32_MAX;
    sim->broker = broker_new(&sim->options);
    LIST_EACH (node, &sim->actors) {
        actor_t *actor = LIST_OWNER(node, actor_t, node);
        if (actor->connected) {
            text_print(actor->route, sizeof actor->route, "%" PRIu64, ++sim->last_number);
        }
        bool lagging = actor->lagging;
        sim_deliver_late(actor, true);
        actor->lagging = lagging;
    }
}

void sim_send(actor_t *actor, const message_t *message) {
    buffer_t frame = {0};
    encode_message(&frame, message);
    sim_send_bytes(actor, buffer_slice(&frame));
    buffer_release(&frame);
}

message_t sim_hello(const actor_t *actor) {
    return (message_t){
        .type = MESSAGE_HELLO,
        .version = PROTOCOL_VERSION,
        .role = actor->role,
        .name = slice_of(actor->name),
        .host = slice_of("node"),
        .pid = actor->pid,
        .fingerprint = slice_of(actor->role == ROLE_WORKER ? SIM_FINGERPRINT : NULL),
        .build = {{1}},
        .death = actor->worker.death,
    };
}

static void deliver(sim_t *sim, const envelope_t *envelope) {
    LIST_EACH (node, &sim->actors) {
        actor_t *actor = LIST_OWNER(node, actor_t, node);
        if (!actor->connected || !slice_is(envelope->route, actor->route)) {
            continue;
        }
        if (actor->full) {
            broker_undelivered(sim->broker, envelope->route, true);
            return;
        }
        zframe_t *frame = zframe_new(envelope->frame.data, envelope->frame.size);
        held_t *held = memory_new(1, sizeof *held);
        held->packet = packet_decode(&frame, NULL);
        CHECK(held->packet);
        list_append(&actor->inbox, &held->node);
        return;
    }
    broker_undelivered(sim->broker, envelope->route, false);
}

static void read_inbox(actor_t *actor) {
    for (packet_t *packet = take_from_inbox(actor); packet; packet = take_from_inbox(actor)) {
        message_type_t type = packet->message.type;
        actor->counts[type]++;
        packet_release(&actor->latest[type]);
        actor->latest[type] = packet;
        if (type == MESSAGE_WELCOME) {
            actor->joined = true;
            actor->worker.death = (death_t){0};
        } else if (type == MESSAGE_WHO && actor->joined) {
            actor->joined = false;
            actor->greet_ms = 0;
        }
        const observer_t *observer = &actor->sim->observer;
        if (observer->on_message) {
            observer->on_message(observer->context, actor, &packet->message);
        }
        if (actor->role == ROLE_WORKER) {
            stand_in_receive(actor, packet);
        } else if (actor->role == ROLE_CLIENT && !actor->manual) {
            ask_receive(actor, packet);
        }
    }
}

static void pump(sim_t *sim) {
    CHECK(broker_tick(sim->broker, sim->now_ms) > 0);
    for (envelope_t *envelope = broker_next_envelope(sim->broker); envelope;
         envelope = broker_next_envelope(sim->broker)) {
        deliver(sim, envelope);
        envelope_destroy(&envelope);
    }
    LIST_EACH (node, &sim->actors) {
        actor_t *actor = LIST_OWNER(node, actor_t, node);
        if (!actor->frozen) {
            read_inbox(actor);
        }
    }
}

static void act(actor_t *actor) {
    if (actor->role == ROLE_WORKER) {
        stand_in_work(actor);
    }
    if (actor->sim->now_ms >= actor->greet_ms) {
        message_t ping = {.type = MESSAGE_PING,
                          .stage = actor->worker.stage,
                          .limit_ms = actor->worker.limit_ms,
                          .draining = actor->worker.draining};
        message_t hello = sim_hello(actor);
        sim_send(actor, actor->joined ? &ping : &hello);
        actor->greet_ms = actor->sim->now_ms + PING_INTERVAL_MS;
    }
}

void sim_advance(sim_t *sim, int64_t ms) {
    for (int64_t i = 0; i < ms; i++) {
        sim->now_ms++;
        LIST_EACH (node, &sim->actors) {
            actor_t *actor = LIST_OWNER(node, actor_t, node);
            if (!actor->frozen && !actor->manual) {
                act(actor);
            }
        }
        ask_send_all(sim);
        if (sim->observer.on_tick) {
            sim->observer.on_tick(sim->observer.context);
        }
        pump(sim);
    }
}

int64_t sim_settle(sim_t *sim) {
    int64_t start_ms = sim->now_ms;
    while (sim->open_asks > 0) {
        CHECK(sim->now_ms - start_ms < LONGEST_SETTLE_MS);
        sim_advance(sim, 1);
    }
    return sim->now_ms - start_ms;
}

const message_t *sim_exchange(actor_t *actor, const message_t *message, message_type_t answer) {
    size_t before = actor->counts[answer];
    sim_send(actor, message);
    pump(actor->sim);
    CHECK_EQUAL(actor->counts[answer], before + 1);
    return &actor->latest[answer]->message;
}

const cJSON *sim_report(sim_t *sim) {
    return sim_exchange(sim->client, &(message_t){.type = MESSAGE_STATUS}, MESSAGE_REPORT)->report;
}

int64_t sim_number(sim_t *sim, const char *object, const char *name) {
    const cJSON *number = cJSON_GetObjectItem(cJSON_GetObjectItem(sim_report(sim), object), name);
    CHECK(cJSON_IsNumber(number));
    return (int64_t)number->valuedouble;
}

int64_t sim_worker_count(sim_t *sim) {
    return cJSON_GetArraySize(cJSON_GetObjectItem(sim_report(sim), "workers"));
}
