// The simulator's worker, with its supervisor.
#include "tests/c/broker/sim.h"

content_t content_of_program(slice_t source) {
    return digest_of(source);
}

content_t content_after(const sim_t *sim, content_t content, slice_t action) {
    if (slice_is(action, "same")) {
        return content;
    }
    const digest_t parts[] = {content,
                              digest_of(slice_is(action, "flaky") ? TABLE_KEY(sim->salt) : action)};
    return digest_of(TABLE_KEY(parts));
}

digest_t content_id(content_t content) {
    return digest_of(TABLE_KEY(content));
}

static void become(stand_in_t *worker, content_t content) {
    digest_t id = content_id(content);
    content_t *kept = memory_new(1, sizeof *kept);
    *kept = content;
    table_put(worker->store, TABLE_KEY(id), kept, sizeof *kept);
    worker->content = content;
}

static void drop(held_t *held) {
    list_remove(&held->node);
    packet_release(&held->packet);
    free(held);
}

static void end_item(stand_in_t *worker) {
    if (worker->running) {
        drop(worker->running);
    }
    worker->running = NULL;
    worker->limit_ms = 0;
    worker->stage++;
    arena_release(&worker->arena);
}

static void drop_queue(stand_in_t *worker) {
    LIST_EACH (node, &worker->queue) {
        drop(LIST_OWNER(node, held_t, node));
    }
    worker->cancelled = true;
}

void stand_in_drop_work(actor_t *actor) {
    drop_queue(&actor->worker);
    end_item(&actor->worker);
}

static void die_in(actor_t *actor, cause_t cause, phase_t phase) {
    static const char *const WHY[] = {"it was killed", "it crashed", "time limit", "memory limit"};
    stand_in_t *worker = &actor->worker;
    worker->death = (death_t){.cause = cause, .phase = phase, .message = slice_of(WHY[cause])};
    if (worker->running) {
        const item_t *item = worker->running->item;
        worker->death.id = item->id;
        worker->death.index = worker->result.steps.count;
        worker->death.state = content_id(worker->content);
        worker->death.limit = cause == CAUSE_TIME ? worker->limit_ms : item->memory_mb;
    }
    stand_in_drop_work(actor);
    table_clear(worker->store);
    sim_disconnect(actor);
    int64_t delay_ms = actor->sim->restart_delay_ms;
    worker->restart_ms = delay_ms ? actor->sim->now_ms + delay_ms : 0;
}

void stand_in_die(actor_t *actor, cause_t cause) {
    die_in(actor, cause, actor->worker.running ? PHASE_PASS : PHASE_IDLE);
}

static void cancel(stand_in_t *worker, uint64_t id) {
    worker->cancelled = worker->cancelled || (worker->running && worker->running->item->id == id);
    for (size_t left = worker->queue.count; left > 0; left--) {
        held_t *held = LIST_OWNER(list_pop(&worker->queue), held_t, node);
        if (held->item->id == id) {
            drop(held);
        } else {
            list_append(&worker->queue, &held->node);
        }
    }
}

void stand_in_receive(actor_t *actor, packet_t *packet) {
    stand_in_t *worker = &actor->worker;
    const message_t *message = &packet->message;
    if (message->type == MESSAGE_WELCOME) {
        drop_queue(worker);
    }
    if (message->type == MESSAGE_FETCH) {
        const content_t *content = table_get(worker->store, TABLE_KEY(message->blob.id));
        blob_t blob = {.id = message->blob.id,
                       .data = content ? TABLE_KEY(*content) : (slice_t){0}};
        blob.data = worker->forges_blobs ? TABLE_KEY(blob.id) : blob.data;
        sim_send(actor, &(message_t){.type = MESSAGE_BLOB, .blob = blob});
    }
    for (size_t i = 0; i < message->items.count; i++) {
        held_t *held = memory_new(1, sizeof *held);
        *held = (held_t){.packet = packet_retain(packet), .item = &message->items.at[i]};
        list_append(&worker->queue, &held->node);
    }
    for (size_t i = 0; i < message->ids.count; i++) {
        cancel(worker, message->ids.at[i]);
    }
    if (worker->queue.count > worker->most_queued) {
        worker->most_queued = worker->queue.count;
    }
}

static void reply(actor_t *actor) {
    stand_in_t *worker = &actor->worker;
    if (!worker->cancelled && actor->joined) {
        sim_send(actor, &(message_t){.type = MESSAGE_REPLY, .results = {&worker->result, 1}});
    }
    end_item(worker);
}

static const digest_t *path_state(const item_t *item, size_t position) {
    if (position == item->path.count) {
        return &item->state;
    }
    return position == 0 ? &item->origin : &item->path.at[position - 1].state;
}

static bool rebuild(actor_t *actor, const item_t *item) {
    stand_in_t *worker = &actor->worker;
    size_t at = item->path.count;
    const content_t *held = table_get(worker->store, TABLE_KEY(item->state));
    while (!held && at > 0) {
        held = table_get(worker->store, (slice_t){(char *)path_state(item, --at), DIGEST_BYTES});
    }
    if (!held && item->sources.count == 0) {
        worker->result.need = NEED_STATE;
        return false;
    }
    become(worker, held ? *held : content_of_program(item->sources.at[0].data));
    for (;; at++) {
        digest_t id = content_id(worker->content);
        if (!digest_equal(&id, path_state(item, at))) {
            worker->result.diverged = *path_state(item, at);
            return false;
        }
        if (at == item->path.count) {
            return true;
        }
        become(worker, content_after(actor->sim, worker->content, item->path.at[at].action));
        worker->replayed++;
    }
}

static void enter_stage(actor_t *actor) {
    stand_in_t *worker = &actor->worker;
    uint64_t asked_ms = worker->running->item->timeout_ms;
    worker->stage++;
    worker->spent_ms = 0;
    worker->limit_ms = asked_ms ? asked_ms : SIM_LIMIT_MS;
}

static void start_item(actor_t *actor) {
    stand_in_t *worker = &actor->worker;
    worker->running = LIST_OWNER(list_pop(&worker->queue), held_t, node);
    const item_t *item = worker->running->item;
    worker->cancelled = false;
    worker->result = (result_t){
        .id = item->id, .steps.at = arena_new(&worker->arena, item->actions.count, sizeof(step_t))};
    enter_stage(actor);
    if (item->empty) {
        table_clear(worker->store);
    }
    if (item->base.data.size == sizeof(content_t)) {
        become(worker, *(const content_t *)item->base.data.data);
        worker->bases++;
    }
    if (worker->fatal_phase == PHASE_LOAD) {
        die_in(actor, CAUSE_CRASH, PHASE_LOAD);
    } else if (item->op == OP_LOAD) {
        become(worker, content_of_program(item->sources.at[0].data));
        worker->result.state = content_id(worker->content);
        worker->result.message = slice_of("a notice");
        reply(actor);
    } else if (!rebuild(actor, item)) {
        reply(actor);
    }
}

static void observe(actor_t *actor) {
    stand_in_t *worker = &actor->worker;
    if (worker->fatal_phase == PHASE_OBSERVE) {
        die_in(actor, CAUSE_CRASH, PHASE_OBSERVE);
        return;
    }
    digest_t id = content_id(worker->content);
    digest_hex_t hex = digest_hex(&id);
    value_t values[WIRE_MAX_SPACES];
    for (size_t i = 0; i < worker->running->item->observe.count; i++) {
        values[i] = (value_t){.kind = VALUE_TEXT, .data = slice_of(hex.text)};
    }
    worker->result.values.at = values;
    worker->result.values.count = worker->running->item->observe.count;
    reply(actor);
}

// Returns whether the pass has come to an end that the process survives.
static bool run_pass(actor_t *actor, slice_t action) {
    stand_in_t *worker = &actor->worker;
    int64_t spent_ms = worker->spent_ms++;
    if (spent_ms >= (int64_t)worker->limit_ms && !worker->unsupervised) {
        stand_in_die(actor, CAUSE_TIME);
    } else if (slice_is(action, "crash") || slice_is(action, "doom")) {
        stand_in_die(actor, slice_is(action, "doom") ? CAUSE_LOST : CAUSE_CRASH);
    } else if (slice_is(action, "hog") ||
               (slice_is(action, "big") && !worker->running->item->empty)) {
        stand_in_die(actor, CAUSE_MEMORY);
    }
    return worker->running && !slice_is(action, "hang") &&
           (!slice_is(action, "slow") || spent_ms >= SIM_SLOW_MS);
}

static void take_step(actor_t *actor, slice_t action) {
    stand_in_t *worker = &actor->worker;
    result_t *result = &worker->result;
    worker->passes++;
    if (slice_is(action, "nope")) {
        *result = (result_t){
            .id = result->id, .error = OPTFLEET_BAD_ACTION, .message = slice_of("no such pass")};
        reply(actor);
    } else if (slice_is(action, "invalid")) {
        result->outcome = OPTFLEET_OPT_FAILED;
        result->message = slice_of("invalid IR");
        observe(actor);
    } else {
        become(worker, content_after(actor->sim, worker->content, action));
        digest_t id = content_id(worker->content);
        result->steps.at[result->steps.count++] = (step_t){id, id.bytes[0]};
        enter_stage(actor);
    }
}

void stand_in_work(actor_t *actor) {
    stand_in_t *worker = &actor->worker;
    if (worker->restart_ms && actor->sim->now_ms >= worker->restart_ms) {
        worker->restart_ms = 0;
        actor->pid = ++actor->sim->last_number;
        sim_reconnect(actor);
    }
    if (!worker->running && worker->queue.count > 0) {
        start_item(actor);
    }
    if (!worker->running) {
        return;
    }
    const item_t *item = worker->running->item;
    size_t index = worker->result.steps.count;
    if (index < item->actions.count) {
        if (!run_pass(actor, item->actions.at[index])) {
            return;
        }
        take_step(actor, item->actions.at[index]);
    }
    if (worker->running &&
        (worker->cancelled || worker->result.steps.count == item->actions.count)) {
        observe(actor);
    }
}
