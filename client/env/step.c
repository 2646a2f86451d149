// Starting and cancelling an environment's request.
#include "client/env/env.h"
#include "client/env/price.h"
#include "client/util/sized.h"

enum {
    OWN_SPACES = 2, // the environment's observation, and its reward's cost
    MOST_SPACES = WIRE_MAX_SPACES - OWN_SPACES,
};

// A reset has no steps, and a request that needs no worker has only a terminal action.
static const result_t EMPTY_ANSWER = {0};

void exchange_end(optfleet_env_t *env) {
    exchange_t *exchange = &env->exchange;
    calls_cancel(&exchange->call);
    calls_cancel(&exchange->price.before);
    for (size_t i = 0; i < exchange->actions.count; i++) {
        action_release(&exchange->actions.at[i]);
    }
    exchange->actions.count = 0;
    optfleet_program_destroy(&exchange->reset_to);
    exchange->busy = false;
}

void exchange_clear(exchange_t *exchange) {
    timing_release(&exchange->timing);
    packet_release(&exchange->packet);
    arena_release(&exchange->texts);
    *exchange = (exchange_t){.block = exchange->block, .block_bytes = exchange->block_bytes};
}

void optfleet_env_cancel(optfleet_env_t *env) {
    exchange_end(env);
}

static void *carve(char **at, size_t count, size_t element_bytes) {
    void *array = *at;
    *at += count * element_bytes;
    return array;
}

static status_t begin(optfleet_env_t *env, size_t actions, size_t spaces, err_t *err) {
    exchange_t *exchange = &env->exchange;
    if (exchange->busy) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "this environment has a request under way; receive or cancel that first");
    }
    if (!env->fleet->open) {
        return session_check(env->fleet, err);
    }
    exchange_clear(exchange);
    size_t bytes = actions * (sizeof(action_t *) + sizeof(slice_t)) +
                   spaces * (sizeof(optfleet_value_t) + sizeof(slice_t) + 2 * sizeof(query_t));
    char *at = exchange->block = memory_grow(exchange->block, &exchange->block_bytes, bytes + 1, 1);
    exchange->actions.at = carve(&at, actions, sizeof(action_t *));
    exchange->call.item.actions.at = carve(&at, actions, sizeof(slice_t));
    exchange->values = carve(&at, spaces, sizeof(optfleet_value_t));
    exchange->call.item.observe.at = carve(&at, spaces, sizeof(slice_t));
    exchange->spaces.at = carve(&at, spaces, sizeof(query_t));
    exchange->facts.at = carve(&at, spaces, sizeof(query_t));
    exchange->answer = &EMPTY_ANSWER;
    exchange->arrival = ++env->fleet->arrivals;
    return OPTFLEET_OK;
}

void optfleet_env_prepare(const optfleet_env_t *env, optfleet_program_t *program) {
    program_want(program, env->config->facts);
}

static status_t extend_reset(call_t *call, item_t *item, arena_t *arena, err_t *err) {
    (void)arena;
    (void)err;
    program_extend(LIST_OWNER(call, exchange_t, call)->reset_to, call->need, item);
    return OPTFLEET_OK;
}

static void finish(call_t *call, const result_t *result, packet_t *packet);

status_t optfleet_env_send_reset(optfleet_env_t *env, optfleet_program_t *program, err_t *error) {
    if (!program || program->fleet != env->fleet) {
        return err_set(error, OPTFLEET_BAD_ARGUMENT, "a reset needs a program of the same fleet");
    }
    TRY(begin(env, 0, 0, error));
    env->exchange.reset_to = program_retain(program);
    env->exchange.facts = env->config->facts;
    status_t status = timing_ask_reset(env, error);
    if (status != OPTFLEET_OK) {
        exchange_end(env);
        return status;
    }
    env->exchange.busy = true;
    optfleet_env_prepare(env, program);
    if (env->exchange.timing.asked) {
        call_t *call = &env->exchange.call;
        call->item.memory_mb = env->config->memory_mb;
        call->extend = extend_reset;
        call->finish = finish;
        program_call(program, call);
    }
    return OPTFLEET_OK;
}

static status_t extend(call_t *call, item_t *item, arena_t *arena, err_t *err) {
    const optfleet_env_t *env = LIST_OWNER(call, optfleet_env_t, exchange.call);
    program_extend(env->program, call->need, item);
    TRY(timing_extend(env, item, arena, err));
    return history_write_path(env->history, item, arena, err);
}

static void finish(call_t *call, const result_t *result, packet_t *packet) {
    optfleet_env_t *env = LIST_OWNER(call, optfleet_env_t, exchange.call);
    exchange_t *exchange = &env->exchange;
    if (timing_falls_back(env, result) || price_falls_back(env, result)) {
        return;
    }
    exchange->arrival = ++env->fleet->arrivals;
    if (packet) {
        exchange->packet = packet_retain(packet);
        exchange->answer = result;
        return;
    }
    result_t *kept = arena_new(&exchange->texts, 1, sizeof *kept);
    *kept = (result_t){.error = result->error,
                       .message = arena_copy(&exchange->texts, result->message)};
    exchange->answer = kept;
}

static void add_space(exchange_t *exchange, query_t query) {
    item_t *item = &exchange->call.item;
    exchange->spaces.at[exchange->spaces.count++] = query;
    if (env_asks_for(query)) {
        query_name_t room;
        slice_t name = query_name(query, &room);
        item->observe.at[item->observe.count++] =
            name.data == room.text ? arena_copy(&exchange->texts, name) : name;
    } else if (query.baseline) {
        exchange->facts.at[exchange->facts.count++] = query;
    }
}

static status_t fill(optfleet_env_t *env, const optfleet_request_t *request, err_t *err) {
    exchange_t *exchange = &env->exchange;
    item_t *item = &exchange->call.item;
    exchange->observes = env->config->observes && !request->skip_observation;
    if (exchange->observes) {
        add_space(exchange, env->config->observation);
    }
    for (size_t i = 0; i < request->observe_count; i++) {
        query_t query;
        TRY(query_parse(slice_of(request->observe[i]), &query, err));
        add_space(exchange, query);
    }
    for (size_t i = 0; i < request->action_count; i++) {
        TRY(env_config_find_action(env->config, request->actions[i], &exchange->actions.at[i],
                                   err));
        exchange->actions.count++;
        if (exchange->actions.at[i]->pipeline.size == 0) {
            break;
        }
        item->actions.at[item->actions.count++] = exchange->actions.at[i]->pipeline;
    }
    TRY(timing_ask(env, request, err));
    program_link(env->program, item);
    return OPTFLEET_OK;
}

static status_t admit(optfleet_env_t *env, const optfleet_request_t *request, err_t *err) {
    if (!env->program) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "reset the environment first");
    }
    if (request->action_count > WIRE_MAX_ACTIONS || request->observe_count > MOST_SPACES) {
        return err_set(err, OPTFLEET_OVERLOADED, "one request has at most %d actions and %d spaces",
                       WIRE_MAX_ACTIONS, MOST_SPACES);
    }
    if (request->action_count > 0 && !request->unlogged && !session_log_has_room(env->fleet)) {
        TRY(session_wait(env->fleet, (wait_t){session_log_has_room, env->fleet, .for_log = true},
                         err));
    }
    // One more is for feature_cache_foresee().
    return begin(env, request->action_count, request->observe_count + OWN_SPACES + 1, err);
}

static void ask(optfleet_env_t *env) {
    exchange_t *exchange = &env->exchange;
    call_t *call = &exchange->call;
    call->item.state = env_current(env).state;
    const result_t *known =
        exchange->timing.asked
            ? NULL
            : feature_cache_answer(&env->feature_cache, &call->item, &exchange->texts);
    if (known) {
        exchange->answer = known;
        return;
    }
    call->item.timeout_ms = env->config->step_timeout_ms;
    call->item.memory_mb = env->config->memory_mb;
    call->extend = extend;
    call->finish = finish;
    feature_cache_foresee(&env->feature_cache, &call->item);
    price_ask(env);
    calls_add(&env->program->shard->calls, call);
}

status_t optfleet_env_send(optfleet_env_t *env, const optfleet_request_t *request, err_t *error) {
    optfleet_request_t own;
    TRY(sized_copy(&own, sizeof own, request, error));
    TRY(admit(env, &own, error));
    status_t status = fill(env, &own, error);
    if (status != OPTFLEET_OK) {
        exchange_end(env);
        return status;
    }
    exchange_t *exchange = &env->exchange;
    call_t *call = &exchange->call;
    exchange->busy = true;
    if (own.last_only && call->item.actions.count > 1 && !env->program->shard->logging &&
        !exchange->timing.asked) {
        call->item.unseen = call->item.actions.count;
    }
    exchange->unlogged = own.unlogged || call->item.unseen;
    if (own.action_count > 0 && !own.unlogged) {
        episode_log_begin_request(env, own.own_reward ? own.own_reward : timing_own_reward(env));
    }
    program_want(env->program, exchange->facts);
    if (call->item.actions.count > 0 || call->item.observe.count > 0 || exchange->timing.asked) {
        ask(env);
    }
    return OPTFLEET_OK;
}
