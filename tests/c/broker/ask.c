// The simulator's client.
#include "tests/c/broker/sim.h"

static ask_t *ask_new(actor_t *client, const char *program) {
    sim_t *sim = client->sim;
    ask_t *ask = arena_new(&sim->arena, 1, sizeof *ask);
    blob_t *source = arena_new(&sim->arena, 1, sizeof *source);
    source->data = arena_copy(&sim->arena, slice_of(program));
    source->id = digest_of(source->data);
    *ask = (ask_t){.client = client,
                   .item = {.id = sim->asks.count + 1, .sources = {source, 1}},
                   .unsent = true};
    sim->asks.at = memory_grow(sim->asks.at, &sim->asks_capacity, ask->item.id, sizeof(void *));
    sim->asks.at[sim->asks.count++] = ask;
    sim->open_asks++;
    sim->has_unsent = true;
    return ask;
}

ask_t *ask_load(actor_t *client, const char *program) {
    ask_t *ask = ask_new(client, program);
    ask->item.op = OP_LOAD;
    ask->detail = NEED_SOURCES;
    return ask;
}

static size_t split(sim_t *sim, const char *text, slice_t **words) {
    size_t count = 0;
    *words = arena_new(&sim->arena, strlen(text) / 2 + 1, sizeof **words);
    for (text += strspn(text, " "); *text; text += strspn(text, " ")) {
        size_t size = strcspn(text, " ");
        (*words)[count++] = arena_copy(&sim->arena, (slice_t){text, size});
        text += size;
    }
    return count;
}

ask_t *ask_step(actor_t *client, const char *program, const char *before, const char *actions) {
    sim_t *sim = client->sim;
    ask_t *ask = ask_new(client, program);
    item_t *item = &ask->item;
    content_t content = content_of_program(slice_of(program));
    slice_t *taken = NULL;
    item->origin = content_id(content);
    item->path.count = split(sim, before, &taken);
    item->path.at = arena_new(&sim->arena, item->path.count, sizeof(hop_t));
    for (size_t i = 0; i < item->path.count; i++) {
        content = content_after(sim, content, taken[i]);
        item->path.at[i] = (hop_t){taken[i], content_id(content)};
    }
    item->state = content_id(content);
    item->actions.count = split(sim, actions, &item->actions.at);
    item->observe.count = split(sim, "IrSha1", &item->observe.at);
    return ask;
}

static bool is_open(const ask_t *ask) {
    return ask->answers == 0 && !ask->cancelled;
}

void ask_cancel(ask_t *ask) {
    if (is_open(ask)) {
        ask->cancelled = true;
        ask->client->sim->open_asks--;
        sim_send(ask->client, &(message_t){.type = MESSAGE_CANCEL, .ids = {&ask->item.id, 1}});
    }
}

static void transmit(ask_t *ask) {
    ask->credit += 1 + ask->client->stutters;
    item_t item = ask->item;
    blob_t bare = {.id = item.sources.at[0].id};
    if (ask->detail != NEED_SOURCES) {
        item.sources.at = &bare;
        item.sources.count = item.op == OP_LOAD;
    }
    if (ask->detail == NEED_NOTHING) {
        item.origin = (digest_t){0};
        item.path.count = 0;
    }
    sim_send(ask->client, &(message_t){.type = MESSAGE_REQUEST, .items = {&item, 1}});
}

void ask_send_all(sim_t *sim) {
    bool has_unsent = sim->has_unsent;
    sim->has_unsent = false;
    for (size_t i = 0; has_unsent && i < sim->asks.count; i++) {
        ask_t *ask = sim->asks.at[i];
        if (ask->unsent && is_open(ask)) {
            ask->unsent = !ask->client->joined || ask->client->frozen;
            sim->has_unsent = sim->has_unsent || ask->unsent;
            if (!ask->unsent) {
                transmit(ask);
            }
        }
    }
}

static void take_result(actor_t *client, packet_t *packet, const result_t *result) {
    sim_t *sim = client->sim;
    CHECK(result->id >= 1 && result->id <= sim->asks.count);
    ask_t *ask = sim->asks.at[result->id - 1];
    CHECK(ask->client == client);
    CHECK(ask->credit-- > 0);
    if (client->unreliable && (ask->answers > 0 || (result->need && result->need <= ask->detail))) {
        return; // to a second copy
    }
    if (result->need != NEED_NOTHING) {
        CHECK(result->need > ask->detail && result->need <= NEED_SOURCES);
        ask->detail = result->need;
        ask->unsent = true;
        sim->has_unsent = true;
        return;
    }
    if (is_open(ask)) {
        sim->open_asks--;
        ask->packet = packet_retain(packet);
        ask->result = *result;
        ask->answered_ms = sim->now_ms;
        if (sim->observer.on_answer) {
            sim->observer.on_answer(sim->observer.context, ask);
        }
    }
    ask->answers++;
}

void ask_receive(actor_t *client, packet_t *packet) {
    sim_t *sim = client->sim;
    const message_t *message = &packet->message;
    for (size_t i = 0; message->type == MESSAGE_WELCOME && i < sim->asks.count; i++) {
        sim->asks.at[i]->unsent = sim->asks.at[i]->unsent || sim->asks.at[i]->client == client;
        sim->has_unsent = true;
    }
    for (size_t i = 0; i < message->results.count; i++) {
        take_result(client, packet, &message->results.at[i]);
    }
}

void ask_check(const ask_t *ask, size_t passed) {
    const item_t *item = &ask->item;
    const result_t *result = &ask->result;
    const sim_t *sim = ask->client->sim;
    CHECK_EQUAL(ask->answers, 1);
    if (result->error != OPTFLEET_OK) {
        check_fail(__FILE__, __LINE__, "an error: %s", ask_message(ask));
    }
    if (result->steps.count != passed) {
        check_fail(__FILE__, __LINE__, "%zu steps passed, not %zu: %s", result->steps.count, passed,
                   ask_message(ask));
    }
    CHECK_EQUAL(result->outcome,
                passed < item->actions.count ? OPTFLEET_OPT_FAILED : OPTFLEET_PASS);
    content_t content = content_of_program(item->sources.at[0].data);
    for (size_t i = 0; i < item->path.count; i++) {
        content = content_after(sim, content, item->path.at[i].action);
    }
    digest_t state = content_id(content);
    for (size_t i = 0; i < passed; i++) {
        content = content_after(sim, content, item->actions.at[i]);
        state = content_id(content);
        CHECK(digest_equal(&result->steps.at[i].state, &state));
        CHECK_EQUAL(result->steps.at[i].instructions, state.bytes[0]);
    }
    CHECK_EQUAL(result->values.count, item->observe.count);
    CHECK(item->op == OP_LOAD ? digest_equal(&result->state, &state)
                              : slice_is(result->values.at[0].data, digest_hex(&state).text));
}

const char *ask_message(const ask_t *ask) {
    return arena_copy(&ask->client->sim->arena, ask->result.message).data;
}

ask_t *sim_step(sim_t *sim, const char *program, const char *before, const char *actions) {
    ask_t *ask = ask_step(sim->client, program, before, actions);
    sim_settle(sim);
    ask_check(ask, ask->item.actions.count);
    return ask;
}
