#include "client/env/price.h"

static bool takes_codegen(const env_config_t *config) {
    return config->rewards && config->reward.cost.space != SPACE_INSTRUCTIONS;
}

int64_t price_now(const optfleet_env_t *env) {
    if (!takes_codegen(env->config)) {
        return (int64_t)env_current(env).instructions;
    }
    return env->history ? env->history->cost
                        : program_fact(env->program, env->config->reward.cost)->integer;
}

int64_t price_after(const optfleet_env_t *env, size_t index, int64_t known) {
    const result_t *answer = env->exchange.answer;
    if (!env->exchange.price.asked) {
        return index < answer->steps.count ? (int64_t)answer->steps.at[index].instructions : known;
    }
    return index + 1 >= answer->steps.count ? answer->values.at[answer->values.count - 1].integer
                                            : COST_UNKNOWN;
}

static err_t *keep_error(exchange_t *exchange, status_t status, slice_t message) {
    err_t *err = arena_new(&exchange->texts, 1, sizeof *err);
    err_format(err, status, "%.*s", SLICE_ARGS(message));
    return err;
}

static status_t read_cost(const optfleet_env_t *env, const result_t *result, int64_t *cost,
                          err_t *err) {
    optfleet_value_t value;
    TRY(value_read(env->config->reward.cost.space, &result->values.at[result->values.count - 1],
                   &value, err));
    *cost = value.integer;
    return OPTFLEET_OK;
}

static status_t extend_before(call_t *call, item_t *item, arena_t *arena, err_t *err) {
    const optfleet_env_t *env = LIST_OWNER(call, optfleet_env_t, exchange.price.before);
    program_extend(env->program, call->need, item);
    return history_write_path(env->history, item, arena, err);
}

static void finish_before(call_t *call, const result_t *result, packet_t *packet) {
    (void)packet;
    optfleet_env_t *env = LIST_OWNER(call, optfleet_env_t, exchange.price.before);
    err_t err;
    if (value_check_result(&call->item, result, &err) != OPTFLEET_OK ||
        read_cost(env, result, &env->history->cost, &err) != OPTFLEET_OK) {
        env->exchange.price.failure = keep_error(&env->exchange, err.status, slice_of(err.message));
    }
}

void price_ask(optfleet_env_t *env) {
    item_t *item = &env->exchange.call.item;
    price_t *price = &env->exchange.price;
    price->asked = takes_codegen(env->config) && item->actions.count > 0;
    if (!price->asked) {
        return;
    }
    slice_t *name = &item->observe.at[item->observe.count++];
    *name = slice_of(env->config->reward.cost_name);
    program_link(env->program, item);
    if (price_now(env) == COST_UNKNOWN) {
        price->before = (call_t){.item = *item, .extend = extend_before, .finish = finish_before};
        price->before.item.actions.count = 0;
        price->before.item.run = (order_t){.manifest = item->run.manifest};
        price->before.item.observe.at = name;
        price->before.item.observe.count = 1;
        calls_add(&env->program->shard->calls, &price->before);
    }
}

bool price_falls_back(optfleet_env_t *env, const result_t *result) {
    exchange_t *exchange = &env->exchange;
    if (!exchange->price.asked || exchange->price.refusal || result->error != OPTFLEET_FAILED) {
        return false;
    }
    exchange->price.refusal = keep_error(exchange, result->error, result->message);
    call_t *call = &exchange->call;
    *call = (call_t){.item = call->item, .extend = call->extend, .finish = call->finish};
    call->item.actions.count = 0;
    calls_add(&env->program->shard->calls, call);
    return true;
}

status_t price_check(const optfleet_env_t *env, err_t *err) {
    const price_t *price = &env->exchange.price;
    if (price->failure) {
        return err_set(err, price->failure->status, "%s", price->failure->message);
    }
    return price->asked ? read_cost(env, env->exchange.answer, &(int64_t){0}, err) : OPTFLEET_OK;
}

void price_settle(optfleet_env_t *env) {
    exchange_t *exchange = &env->exchange;
    if (exchange->price.refusal) {
        result_t *failed = arena_new(&exchange->texts, 1, sizeof *failed);
        *failed = *exchange->answer;
        failed->outcome = OPTFLEET_COMPILE_FAILED;
        failed->message = slice_of(exchange->price.refusal->message);
        exchange->answer = failed;
    }
}
