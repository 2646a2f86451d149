// A step, or a reset, from the request to the reward. In the order of this file:
//
//     1. Send.    The request becomes one item: actions, spaces, and perhaps an order to run.
//     2. Answer.  Steps that passed count as failed if their module cannot be lowered or run. The
//                 item then goes out once more without them, to observe the state that is kept.
//     3. Apply.   Each action gets its reward and its row in the log, and joins the history.
//
// The episode changes only in part 3, which cannot fail once it has begun. So a request that is
// cancelled, interrupted or refused leaves the environment as it was.
#include "client/env/step.h"

#include "client/util/sized.h"
#include "common/os/clock.h"

#include <math.h>

// Three more places hold the environment's observation, the reward's size, and a foreseen vector.
enum { OWN_SPACES = 3, MOST_SPACES = WIRE_MAX_SPACES - 2 };

static void on_answer(call_t *call, const result_t *result, packet_t *packet);

// ---- 1. Send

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
    size_t bytes = (actions * (sizeof(action_t *) + sizeof(slice_t))) +
                   (spaces * (sizeof(optfleet_value_t) + sizeof(slice_t) + (2 * sizeof(query_t))));
    char *at = exchange->block = memory_grow(exchange->block, &exchange->block_bytes, bytes + 1, 1);
    exchange->actions.at = carve(&at, actions, sizeof(action_t *));
    exchange->call.item.actions.at = carve(&at, actions, sizeof(slice_t));
    exchange->values = carve(&at, spaces, sizeof(optfleet_value_t));
    exchange->call.item.observe.at = carve(&at, spaces, sizeof(slice_t));
    exchange->spaces.at = carve(&at, spaces, sizeof(query_t));
    exchange->facts.at = carve(&at, spaces, sizeof(query_t));
    exchange->arrival = ++env->fleet->arrivals;
    return OPTFLEET_OK;
}

// Whether a space's value comes from a worker, and not from the program, the step or the run.
static bool is_observed_by_worker(query_t query) {
    return !query.baseline && query.space != SPACE_IR_SHA1 && query.space != SPACE_INSTRUCTIONS &&
           !SPACES[query.space].run;
}

static status_t add_space(exchange_t *exchange, query_t query, const char *given, err_t *err) {
    item_t *item = &exchange->call.item;
    exchange->spaces.at[exchange->spaces.count++] = query;
    if (is_observed_by_worker(query)) {
        query_name_t room;
        slice_t name = query_name(query, &room);
        item->observe.at[item->observe.count++] =
            name.data == room.text ? arena_copy(&exchange->texts, name) : name;
    } else if (query.baseline) {
        exchange->facts.at[exchange->facts.count++] = query;
    }
    return run_order_add_space(&item->run, query.space, given, err);
}

static status_t add_measure(optfleet_env_t *env, const optfleet_measure_t *given, err_t *err) {
    request_run_t *run = &env->exchange.run;
    order_t *order = &env->exchange.call.item.run;
    optfleet_measure_t measure;
    TRY(sized_copy(&measure, sizeof measure, given, err));
    if (measure.rival && measure.rival->program != env->program) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "a rival must be in an episode of this program");
    }
    run->measured = run->keeps_steps = true;
    if (measure.rival) {
        order->rival = env_current(measure.rival).state;
        run->rival = history_retain(measure.rival->history);
    }
    return run_order_add_measure(order, &measure, err);
}

static void add_scheduled_run(optfleet_env_t *env) {
    exchange_t *exchange = &env->exchange;
    item_t *item = &exchange->call.item;
    optfleet_schedule_t schedule = env->run_settings.options.schedule;
    exchange->run.rewarded = true;
    if (schedule == OPTFLEET_RUN_EACH_STEP && item->actions.count > 0) {
        item->run.mode = MODE_RUN;
        item->run.rival = env_current(env).state;
        exchange->run.rival = history_retain(env->history);
    } else if (schedule == OPTFLEET_RUN_AT_END && exchange->actions.count > item->actions.count) {
        item->run.mode = MODE_RUN;
        exchange->run.keeps_steps = true;
    }
}

static status_t finish_order(exchange_t *exchange, const optfleet_program_t *program, err_t *err) {
    order_t *order = &exchange->call.item.run;
    TRY(run_order_finish(order, program->source, err));
    exchange->run.ordered = order->mode != MODE_NONE;
    order->origin = exchange->run.ordered ? program->start : order->origin;
    if (exchange->run.ordered || exchange->run.rewarded) {
        exchange->run.sent_ns = clock_read_ns(CLOCK_MONOTONIC);
        exchange->run.sent_at = (double)clock_read_ns(CLOCK_REALTIME) / 1e9;
    }
    return OPTFLEET_OK;
}

static status_t fill_item(optfleet_env_t *env, const optfleet_request_t *request, err_t *err) {
    const env_config_t *config = env->config;
    exchange_t *exchange = &env->exchange;
    item_t *item = &exchange->call.item;
    item->run = run_order_new(&env->run_settings);
    exchange->observes = config->observes && !request->skip_observation;
    if (exchange->observes) {
        TRY(add_space(exchange, config->observation, config->observation_name, err));
    }
    for (size_t i = 0; i < request->observe_count; i++) {
        query_t query;
        TRY(query_parse(slice_of(request->observe[i]), &query, err));
        TRY(add_space(exchange, query, request->observe[i], err));
    }
    // The terminal action has no pipeline, and ends the request.
    for (size_t i = 0; i < request->action_count && item->actions.count == i; i++) {
        TRY(env_config_find_action(config, request->actions[i], &exchange->actions.at[i], err));
        item->actions.at[i] = exchange->actions.at[exchange->actions.count++]->pipeline;
        item->actions.count += item->actions.at[i].size > 0;
    }
    if (request->measure) {
        TRY(add_measure(env, request->measure, err));
    } else if (env->run_settings.options.schedule && request->action_count && !request->unlogged) {
        add_scheduled_run(env);
    }
    return finish_order(exchange, env->program, err);
}

static optfleet_program_t *program_of(const optfleet_env_t *env) {
    return env->exchange.reset_to ? env->exchange.reset_to : env->program;
}

// The fleet has lost the state, and needs the way to it, and to the rival's.
static status_t add_path(const optfleet_env_t *env, need_t need, item_t *item, arena_t *arena,
                         err_t *err) {
    program_extend(program_of(env), need, item);
    item_t rival = {0};
    TRY(history_write_path(item->run.mode ? env->exchange.run.rival : NULL, &rival, arena, err));
    item->run.path.at = rival.path.at;
    item->run.path.count = rival.path.count;
    return history_write_path(env->exchange.reset_to ? NULL : env->history, item, arena, err);
}

static status_t extend(call_t *call, item_t *item, arena_t *arena, err_t *err) {
    return add_path(LIST_OWNER(call, optfleet_env_t, exchange.call), call->need, item, arena, err);
}

static status_t extend_size(call_t *call, item_t *item, arena_t *arena, err_t *err) {
    return add_path(LIST_OWNER(call, optfleet_env_t, exchange.size_call), call->need, item, arena,
                    err);
}

static status_t read_size(const optfleet_env_t *env, const result_t *result, int64_t *size,
                          err_t *err) {
    optfleet_value_t value;
    TRY(value_read(env->config->reward.cost.space, &result->values.at[result->values.count - 1],
                   &value, err));
    *size = value.integer;
    return OPTFLEET_OK;
}

static void on_size(call_t *call, const result_t *result, packet_t *packet) {
    (void)packet;
    optfleet_env_t *env = LIST_OWNER(call, optfleet_env_t, exchange.size_call);
    err_t *err = arena_new(&env->exchange.texts, 1, sizeof *err);
    if (value_check_result(&call->item, result, err) != OPTFLEET_OK ||
        read_size(env, result, &env->history->cost, err) != OPTFLEET_OK) {
        env->exchange.size_failure = err;
    }
}

static bool rewards_size(const env_config_t *config) {
    return config->rewards && config->reward.cost.space != SPACE_INSTRUCTIONS;
}

// A count of instructions comes with every step. A size takes code generation, so a request asks
// for it once, and the history remembers it for the next.
static void ask_for_size(optfleet_env_t *env) {
    exchange_t *exchange = &env->exchange;
    item_t *item = &exchange->call.item;
    slice_t *name = &item->observe.at[item->observe.count++];
    *name = slice_of(env->config->reward.cost_name);
    exchange->asks_size = true;
    if (env->history && env->history->cost == COST_UNKNOWN) {
        item_t alone = {.state = item->state,
                        .observe = {name, 1},
                        .timeout_ms = item->timeout_ms,
                        .memory_mb = item->memory_mb};
        program_link(env->program, &alone);
        exchange->size_call = (call_t){alone, extend_size, on_size};
        calls_add(&env->program->shard->calls, &exchange->size_call);
    }
}

static void send_item(optfleet_env_t *env) {
    exchange_t *exchange = &env->exchange;
    call_t *call = &exchange->call;
    call->item.state = env_current(env).state;
    if (!exchange->run.ordered && feature_cache_answer(&env->feature_cache, &call->item,
                                                       &exchange->texts, &exchange->answer)) {
        return;
    }
    call->item.timeout_ms = env->config->step_timeout_ms;
    call->item.memory_mb = env->config->memory_mb;
    call->extend = extend;
    call->finish = on_answer;
    feature_cache_foresee(&env->feature_cache, &call->item);
    if (rewards_size(env->config) && call->item.actions.count > 0) {
        ask_for_size(env);
    }
    program_link(env->program, &call->item);
    calls_add(&env->program->shard->calls, call);
}

status_t optfleet_env_send(optfleet_env_t *env, const optfleet_request_t *request, err_t *error) {
    optfleet_request_t own;
    TRY(sized_copy(&own, sizeof own, request, error));
    if (!env->program) {
        return err_set(error, OPTFLEET_BAD_ARGUMENT, "reset the environment first");
    }
    if (own.action_count > WIRE_MAX_ACTIONS || own.observe_count > MOST_SPACES) {
        return err_set(error, OPTFLEET_OVERLOADED,
                       "one request has at most %d actions and %d spaces", WIRE_MAX_ACTIONS,
                       MOST_SPACES);
    }
    bool logged = own.action_count > 0 && !own.unlogged;
    if (logged && !session_log_has_room(env->fleet)) {
        TRY(session_wait(env->fleet, (wait_t){session_log_has_room, env->fleet, .for_log = true},
                         error));
    }
    TRY(begin(env, own.action_count, own.observe_count + OWN_SPACES, error));
    exchange_t *exchange = &env->exchange;
    item_t *item = &exchange->call.item;
    status_t status = fill_item(env, &own, error);
    if (status != OPTFLEET_OK) {
        exchange_end(exchange);
        return status;
    }
    if (own.last_only && item->actions.count > 1 && !env->program->shard->logging &&
        !exchange->run.rewarded && !exchange->run.ordered) {
        item->unseen = item->actions.count;
    }
    exchange->busy = true;
    exchange->unlogged = own.unlogged || item->unseen;
    if (logged) {
        const char *reward = env_view(env).reward_name;
        bool own_runtime =
            env->run_settings.options.schedule && env->run_settings.options.own_reward;
        episode_log_begin_request(&env->log,
                                  !own.own_reward && own_runtime ? reward : own.own_reward, reward);
    }
    program_want(env->program, exchange->facts);
    if (item->actions.count > 0 || item->observe.count > 0 || exchange->run.ordered) {
        send_item(env);
    }
    return OPTFLEET_OK;
}

void optfleet_env_prepare(const optfleet_env_t *env, optfleet_program_t *program) {
    program_want(program, env->config->facts);
}

// A reset needs only facts of the program, which are kept. It sends an item only to time the start.
status_t optfleet_env_send_reset(optfleet_env_t *env, optfleet_program_t *program, err_t *error) {
    if (!program || program->fleet != env->fleet) {
        return err_set(error, OPTFLEET_BAD_ARGUMENT, "a reset needs a program of the same fleet");
    }
    TRY(begin(env, 0, 0, error));
    const env_config_t *config = env->config;
    exchange_t *exchange = &env->exchange;
    call_t *call = &exchange->call;
    *call = (call_t){{.memory_mb = config->memory_mb, .run = run_order_new(&env->run_settings)},
                     extend,
                     on_answer};
    call->item.run.mode = env->run_settings.options.schedule ? MODE_RUN : MODE_NONE;
    if (config->observes) {
        TRY(run_order_add_space(&call->item.run, config->observation.space,
                                config->observation_name, error));
    }
    TRY(finish_order(exchange, program, error));
    exchange->reset_to = program_retain(program);
    exchange->facts = config->facts;
    exchange->busy = true;
    optfleet_env_prepare(env, program);
    if (exchange->run.ordered) {
        program_call(program, call);
    }
    return OPTFLEET_OK;
}

// ---- 2. Answer

static void keep_run(optfleet_env_t *env, const trial_t *trial) {
    request_run_t *run = &env->exchange.run;
    run_result_release(&run->result);
    run->result = run_result_new(trial, run->measured ? NULL : env->last_samples,
                                 env->run_settings.options.estimator);
    run->result->run.request_seconds =
        (double)(clock_read_ns(CLOCK_MONOTONIC) - run->sent_ns) / 1e9;
}

// Without a step or a measurement to blame, a failed run is an error.
static bool failed_run_is_a_result(const exchange_t *exchange) {
    return exchange->run.keeps_steps || exchange->actions.count > 0;
}

static void send_again(optfleet_env_t *env, bool with_actions) {
    call_t *call = &env->exchange.call;
    *call = (call_t){call->item, extend, on_answer};
    call->item.run = (order_t){.manifest = call->item.run.manifest};
    call->item.actions.count = with_actions ? call->item.actions.count : 0;
    calls_add(&env->program->shard->calls, call);
}

static void on_answer(call_t *call, const result_t *result, packet_t *packet) {
    optfleet_env_t *env = LIST_OWNER(call, optfleet_env_t, exchange.call);
    exchange_t *exchange = &env->exchange;
    // LLVM may end its process on a module that it cannot lower, which comes back as an error.
    bool crashed = result->error == OPTFLEET_FAILED;
    if (call->item.run.mode != MODE_NONE) {
        keep_run(env, crashed ? &(trial_t){OPTFLEET_COMPILE_FAILED, .message = result->message}
                              : &result->run);
        bool undone = result->run.outcome != OPTFLEET_PASS && !exchange->run.keeps_steps;
        if ((crashed || undone) && failed_run_is_a_result(exchange)) {
            send_again(env, exchange->run.keeps_steps);
            return;
        }
    } else if (crashed && exchange->asks_size && !exchange->cannot_lower.data) {
        exchange->cannot_lower = arena_copy(&exchange->texts, result->message);
        send_again(env, false);
        return;
    }
    exchange->arrival = ++env->fleet->arrivals;
    exchange->packet = packet ? packet_retain(packet) : NULL;
    exchange->answer = packet
                           ? *result
                           : (result_t){.error = result->error,
                                        .message = arena_copy(&exchange->texts, result->message)};
}

uint64_t optfleet_env_arrival(const optfleet_env_t *env) {
    const exchange_t *exchange = &env->exchange;
    bool arrived = exchange->busy && !call_is_pending(&exchange->call) &&
                   !call_is_pending(&exchange->size_call) &&
                   program_is_settled(program_of(env), exchange->facts);
    return arrived ? exchange->arrival : 0;
}

status_t step_check(const optfleet_env_t *env, err_t *err) {
    const exchange_t *exchange = &env->exchange;
    TRY(program_check(program_of(env), exchange->facts, err));
    const optfleet_run_t *run = exchange->run.result ? &exchange->run.result->run : NULL;
    if (run && run->outcome != OPTFLEET_PASS && !failed_run_is_a_result(exchange)) {
        const char *outcome = OUTCOME_NAMES[run->outcome];
        return exchange->reset_to
                   ? err_set(err, OPTFLEET_BAD_PROGRAM, "%.300s fails before any pass, with %s: %s",
                             exchange->reset_to->source->name.data, outcome, run->message)
                   : err_set(err, OPTFLEET_FAILED, "%s: %s", outcome, run->message);
    }
    TRY(value_check_result(&exchange->call.item, &exchange->answer, err));
    if (exchange->size_failure) {
        return err_set(err, exchange->size_failure->status, "%s", exchange->size_failure->message);
    }
    return exchange->asks_size ? read_size(env, &exchange->answer, &(int64_t){0}, err)
                               : OPTFLEET_OK;
}

// ---- 3. Apply

// Makes the answer and the run agree on how the request ended.
static void settle_outcome(optfleet_env_t *env) {
    exchange_t *exchange = &env->exchange;
    const request_run_t *run = &exchange->run;
    result_t *answer = &exchange->answer;
    if (exchange->cannot_lower.data) {
        answer->outcome = OPTFLEET_COMPILE_FAILED;
        answer->message = exchange->cannot_lower;
    }
    if (answer->outcome != OPTFLEET_PASS ? run->ordered || run->rewarded
                                         : run->rewarded && !run->result) {
        keep_run(env, &(trial_t){answer->outcome, .message = answer->message});
    } else if (run->result && run->result->run.outcome != OPTFLEET_PASS && !run->measured) {
        answer->outcome = run->result->run.outcome;
        answer->message = slice_of(run->result->run.message);
    }
}

static optfleet_value_t value_of_run(const optfleet_env_t *env, space_t space) {
    return space == SPACE_IS_BUILDABLE || space == SPACE_IS_RUNNABLE
               ? (optfleet_value_t){OPTFLEET_INTEGER, env->program->source->manifest != NULL}
               : run_result_value(env->exchange.run.result, space);
}

static status_t read_values(optfleet_env_t *env, err_t *err) {
    exchange_t *exchange = &env->exchange;
    const result_t *answer = &exchange->answer;
    size_t passed = answer->steps.count;
    step_t last = passed ? answer->steps.at[passed - 1] : env_current(env);
    for (size_t i = 0, sent = 0; i < exchange->spaces.count; i++) {
        query_t query = exchange->spaces.at[i];
        optfleet_value_t *value = &exchange->values[i];
        if (is_observed_by_worker(query)) {
            TRY(value_read(query.space, &answer->values.at[sent++], value, err));
        } else if (SPACES[query.space].run) {
            *value = value_of_run(env, query.space);
        } else if (query.baseline) {
            *value = *program_fact(env->program, query);
        } else if (query.space == SPACE_INSTRUCTIONS) {
            *value = (optfleet_value_t){OPTFLEET_INTEGER, (int64_t)last.instructions};
        } else {
            exchange->id = digest_hex(&last.state);
            *value = (optfleet_value_t){OPTFLEET_TEXT, 0, exchange->id.text, DIGEST_HEX_SIZE - 1};
        }
    }
    if (exchange->observes) {
        exchange->result.observation = exchange->values[0];
    }
    exchange->result.values = exchange->values + exchange->observes;
    exchange->result.value_count = exchange->spaces.count - exchange->observes;
    return OPTFLEET_OK;
}

// NaN without a reward space.
static double reward_between(const optfleet_env_t *env, int64_t before, int64_t after) {
    const reward_t *reward = &env->config->reward;
    if (!env->config->rewards) {
        return NAN;
    }
    int64_t baseline =
        reward->divisor == DIVISOR_GAIN ? program_fact(env->program, reward->baseline)->integer : 0;
    return reward_of_costs(reward, program_fact(env->program, reward->cost)->integer, baseline,
                           before, after);
}

// The row of action `index`: one that passed, the one that failed, or the terminal one.
static row_t make_row(optfleet_env_t *env, size_t index, double reward, bool last) {
    const env_config_t *config = env->config;
    exchange_t *exchange = &env->exchange;
    const result_t *answer = &exchange->answer;
    bool passed = index < answer->steps.count;
    step_t to = passed ? answer->steps.at[index] : env_current(env);
    row_t row = {
        .state = env_current(env).state,
        .next_state = to.state,
        .instructions = to.instructions,
        .reward = reward,
        .terminated = !passed,
        .truncated =
            config->max_episode_steps && env->position.steps + 1 >= config->max_episode_steps,
    };
    if (!passed && answer->outcome != OPTFLEET_PASS) {
        row.outcome = answer->outcome;
        row.message = answer->message;
        row.reward = config->failure_reward + (isnan(reward) ? 0 : reward);
        row.terminated = !config->continue_on_failure;
    }
    if (exchange->run.rewarded) {
        row.reward = reward_of_run(&env->run_settings, config->failure_reward,
                                   &exchange->run.result->run, &row, last);
        bool of_run = !passed || env->run_settings.options.schedule == OPTFLEET_RUN_EACH_STEP;
        exchange->result.reward += isnan(row.reward) ? 0 : row.reward;
        exchange->result.run_reward += of_run && last ? row.reward : 0;
    }
    return row;
}

// `cost` is that of the state which the action leaves.
static void record(optfleet_env_t *env, size_t index, const row_t *row, int64_t cost, bool last) {
    const exchange_t *exchange = &env->exchange;
    action_t *action = exchange->actions.at[index];
    bool passed = index < exchange->answer.steps.count;
    slice_t vector = {0};
    if (env->program->shard->logging) {
        episode_view_t view = env_view(env);
        if (exchange->observes && index + 1 >= exchange->answer.steps.count) {
            vector = episode_log_pack(&view, &exchange->values[0]);
        }
        if (!exchange->unlogged) {
            env->position.episode = episode_log_add(&env->log, &view, action, *row, vector, last);
            env->position.logged_steps = env->position.steps + 1;
            env->position.logged_depth = history_depth(env->history) + passed;
        }
    }
    env->position.steps++;
    step_t to = {row->next_state, row->instructions};
    if (passed) {
        history_push(&env->history, action, &row->state, to, env->position);
        env->history->cost = cost;
        env->history->vector = vector;
        return;
    }
    free((void *)vector.data);
    if (row->outcome != OPTFLEET_PASS) {
        history_push(&env->failures, action, &row->state, to, env->position);
    }
}

static int64_t present_cost(const optfleet_env_t *env) {
    if (!rewards_size(env->config)) {
        return (int64_t)env_current(env).instructions;
    }
    return env->history ? env->history->cost
                        : program_fact(env->program, env->config->reward.cost)->integer;
}

static void take_actions(optfleet_env_t *env) {
    exchange_t *exchange = &env->exchange;
    optfleet_result_t *result = &exchange->result;
    const result_t *answer = &exchange->answer;
    size_t passed = answer->steps.count;
    step_t from = env_current(env);
    int64_t first_cost = present_cost(env);
    int64_t cost = first_cost;
    for (size_t i = 0; i < exchange->actions.count && i <= passed; i++) {
        bool last = i + 1 == exchange->actions.count || i == passed;
        int64_t next_cost = i < passed ? (int64_t)answer->steps.at[i].instructions : cost;
        if (exchange->asks_size) {
            next_cost = i + 1 >= passed ? answer->values.at[answer->values.count - 1].integer
                                        : COST_UNKNOWN;
        }
        // A size is known only at the end, so the last row has the reward of the whole sequence.
        bool rewarded = last || !exchange->asks_size;
        row_t row = make_row(env, i, rewarded ? reward_between(env, cost, next_cost) : NAN, last);
        record(env, i, &row, next_cost, last);
        cost = rewarded ? next_cost : cost;
        result->terminated = row.terminated;
        result->truncated = row.truncated;
    }
    step_t to = env_current(env);
    result->had_no_effect = digest_equal(&from.state, &to.state);
    result->passed = passed;
    result->outcome = answer->outcome;
    if (exchange->run.rewarded) {
        result->message = exchange->run.result->run.message;
        return;
    }
    result->reward = env->config->rewards ? reward_between(env, first_cost, cost) : 0;
    if (answer->outcome != OPTFLEET_PASS) {
        result->reward += env->config->failure_reward;
        result->message = arena_copy(&exchange->texts, answer->message).data;
    }
}

// Remembers a run's samples for a next step that leaves the binary as it is, and logs them.
static void record_run(optfleet_env_t *env) {
    const exchange_t *exchange = &env->exchange;
    run_result_t *run = exchange->run.result;
    bool sampled = run && run->run.count > 0 && !exchange->run.measured;
    if (sampled || !exchange->result.had_no_effect) {
        run_result_release(&env->last_samples);
        env->last_samples = sampled ? run_result_retain(run) : NULL;
    }
    bool stepped = exchange->actions.count > 0 && !exchange->unlogged;
    if (run && (stepped || exchange->reset_to)) {
        note_t notes[1 + RUN_RESULT_NOTES] = {
            {.name = slice_of("start_time"), .real = exchange->run.sent_at}};
        size_t count = 1 + run_result_notes(run, notes + 1);
        episode_view_t view = env_view(env);
        for (size_t i = 0; i < count; i++) {
            episode_log_attach(&env->log, &view, stepped ? OPTFLEET_LAST_STEP : OPTFLEET_EPISODE,
                               notes[i], true, NULL);
        }
    }
}

static void apply_reset(optfleet_env_t *env) {
    env_begin(env, env->exchange.reset_to, NULL, (log_position_t){0});
    query_t query = env->config->observation;
    if (env->config->observes) {
        env->exchange.result.observation = SPACES[query.space].run
                                               ? value_of_run(env, query.space)
                                               : *program_fact(env->program, query);
    }
    record_run(env);
}

status_t step_apply(optfleet_env_t *env, err_t *err) {
    exchange_t *exchange = &env->exchange;
    exchange->result.message = "";
    TRY(step_check(env, err));
    if (exchange->reset_to) {
        apply_reset(env);
        return OPTFLEET_OK;
    }
    settle_outcome(env);
    TRY(read_values(env, err));
    take_actions(env);
    step_t reached = env_current(env);
    feature_cache_keep(&env->feature_cache, &exchange->call.item, &exchange->answer,
                       &reached.state);
    record_run(env);
    if (env->program->shard->logging) {
        if (exchange->observes && env->history && !env->history->vector.data) {
            episode_view_t view = env_view(env);
            env->history->vector = episode_log_pack(&view, &exchange->values[0]);
        }
        session_send_log(env->fleet);
    }
    return OPTFLEET_OK;
}
