// Waiting for an environment's answer, and applying it: the new state, the reward and the log rows.
#include "client/env/price.h"

#include <math.h>

bool optfleet_env_is_busy(const optfleet_env_t *env) {
    return env->exchange.busy;
}

static optfleet_program_t *program_of(const optfleet_env_t *env) {
    return env->exchange.reset_to ? env->exchange.reset_to : env->program;
}

uint64_t optfleet_env_arrival(const optfleet_env_t *env) {
    const exchange_t *exchange = &env->exchange;
    bool arrived = exchange->busy && !call_is_pending(&exchange->call) &&
                   !call_is_pending(&exchange->price.before) &&
                   program_is_settled(program_of(env), exchange->facts);
    return arrived ? exchange->arrival : 0;
}

typedef struct {
    optfleet_env_t *const *envs;
    size_t count;
    size_t least;
} arrivals_wanted_t;

static bool has_arrivals_wanted(void *opaque) {
    const arrivals_wanted_t *arrivals_wanted = opaque;
    size_t arrived = 0;
    for (size_t i = 0; i < arrivals_wanted->count && arrived < arrivals_wanted->least; i++) {
        arrived += optfleet_env_arrival(arrivals_wanted->envs[i]) != 0;
    }
    return arrived >= arrivals_wanted->least;
}

status_t optfleet_wait(optfleet_env_t *const *envs, size_t count, size_t least, err_t *error) {
    size_t busy = 0;
    for (size_t i = 0; i < count; i++) {
        if (envs[i]->fleet != envs[0]->fleet) {
            return err_set(error, OPTFLEET_BAD_ARGUMENT, "the environments must share a fleet");
        }
        busy += envs[i]->exchange.busy;
    }
    if (busy < least) {
        return err_set(error, OPTFLEET_BAD_ARGUMENT,
                       "cannot wait for %zu results of %zu requests; send first", least, busy);
    }
    arrivals_wanted_t arrivals_wanted = {envs, count, least};
    return count ? session_wait(envs[0]->fleet, (wait_t){has_arrivals_wanted, &arrivals_wanted},
                                error)
                 : OPTFLEET_OK;
}

// Applies action `index`: one that passed, the one that failed, or the terminal one. `cost` is that
// of the state which it leaves.
static row_t take(optfleet_env_t *env, size_t index, double reward, int64_t cost) {
    const env_config_t *config = env->config;
    const exchange_t *exchange = &env->exchange;
    const result_t *answer = exchange->answer;
    bool passed = index < answer->steps.count;
    step_t from = env_current(env);
    step_t to = passed ? answer->steps.at[index] : from;
    row_t row = {
        .state = from.state,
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
    bool last = !passed || index + 1 == exchange->actions.count;
    if (exchange->timing.judged) {
        row.reward = timing_reward(env, &row, last);
    }
    bool observed = exchange->observes && index + 1 >= answer->steps.count;
    slice_t vector = observed ? episode_log_pack(env, &exchange->values[0]) : (slice_t){0};
    if (env->program->shard->logging && !exchange->unlogged) {
        episode_log_add(env, exchange->actions.at[index], row, vector, last);
        env->position.logged_depth = optfleet_env_depth(env) + passed;
    }
    env->position.steps++;
    if (passed) {
        history_push(&env->history, exchange->actions.at[index], &from.state, to, env->position);
        env->history->cost = cost;
        env->history->vector = vector;
    } else {
        free((void *)vector.data);
    }
    return row;
}

static void take_all(optfleet_env_t *env) {
    exchange_t *exchange = &env->exchange;
    optfleet_result_t *result = &exchange->result;
    const result_t *answer = exchange->answer;
    // Without a reward space, rows have no reward and results have 0.
    double divisor =
        env->config->rewards ? reward_divisor(&env->config->reward, env->program) : NAN;
    step_t from = env_current(env);
    int64_t first_cost = price_now(env);
    int64_t cost = first_cost;
    for (size_t i = 0; i < exchange->actions.count && i <= answer->steps.count; i++) {
        // A size is known only at the end, so the last row has the reward of the whole sequence.
        bool last = i + 1 == exchange->actions.count || i == answer->steps.count;
        int64_t next_cost = price_after(env, i, cost);
        bool rewarded = last || !exchange->price.asked;
        row_t row = take(env, i, rewarded ? (double)(cost - next_cost) / divisor : NAN, next_cost);
        cost = rewarded ? next_cost : cost;
        result->terminated = row.terminated;
        result->truncated = row.truncated;
    }
    step_t to = env_current(env);
    result->had_no_effect = digest_equal(&from.state, &to.state);
    result->passed = answer->steps.count;
    result->outcome = answer->outcome;
    if (env->config->rewards) {
        result->reward = (double)(first_cost - cost) / divisor;
    }
    if (answer->outcome != OPTFLEET_PASS) {
        result->reward += env->config->failure_reward;
        result->message = arena_copy(&exchange->texts, answer->message).data;
    }
}

static status_t read_values(optfleet_env_t *env, err_t *err) {
    exchange_t *exchange = &env->exchange;
    const result_t *answer = exchange->answer;
    size_t passed = answer->steps.count;
    step_t last = passed ? answer->steps.at[passed - 1] : env_current(env);
    for (size_t i = 0, sent = 0; i < exchange->spaces.count; i++) {
        query_t query = exchange->spaces.at[i];
        optfleet_value_t *value = &exchange->values[i];
        if (env_asks_for(query)) {
            TRY(value_read(query.space, &answer->values.at[sent++], value, err));
        } else if (SPACES[query.space].run) {
            *value = timing_value(env, query.space);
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

status_t env_check_answer(const optfleet_env_t *env, err_t *err) {
    const exchange_t *exchange = &env->exchange;
    TRY(program_check(program_of(env), exchange->facts, err));
    TRY(timing_check(env, err));
    if (exchange->reset_to && !exchange->timing.asked) {
        return OPTFLEET_OK;
    }
    TRY(value_check_result(&exchange->call.item, exchange->answer, err));
    return price_check(env, err);
}

static status_t apply(optfleet_env_t *env, err_t *err) {
    exchange_t *exchange = &env->exchange;
    exchange->result.message = "";
    TRY(env_check_answer(env, err));
    if (exchange->reset_to) {
        env_begin(env, exchange->reset_to, NULL, (log_position_t){0});
        if (env->config->observes) {
            query_t query = env->config->observation;
            exchange->result.observation = SPACES[query.space].run
                                               ? timing_value(env, query.space)
                                               : *program_fact(env->program, query);
        }
        timing_conclude(env);
        return OPTFLEET_OK;
    }
    price_settle(env);
    timing_settle(env);
    TRY(read_values(env, err));
    take_all(env);
    step_t reached = env_current(env);
    feature_cache_keep(&env->feature_cache, &exchange->call.item, exchange->answer, &reached.state);
    timing_conclude(env);
    if (env->program->shard->logging) {
        if (exchange->observes && env->history && !env->history->vector.data) {
            env->history->vector = episode_log_pack(env, &exchange->values[0]);
        }
        session_send_log(env->fleet);
    }
    return OPTFLEET_OK;
}

status_t optfleet_env_receive(optfleet_env_t *env, const optfleet_result_t **result, err_t *error) {
    if (!optfleet_env_arrival(env)) {
        TRY(optfleet_wait(&env, 1, 1, error));
    }
    status_t status = apply(env, error);
    exchange_end(env);
    if (result) {
        *result = status == OPTFLEET_OK ? &env->exchange.result : NULL;
    }
    return status;
}

static status_t receive_or_cancel(optfleet_env_t *env, const optfleet_result_t **result,
                                  err_t *err) {
    status_t status = optfleet_env_receive(env, result, err);
    optfleet_env_cancel(env);
    return status;
}

status_t optfleet_env_reset(optfleet_env_t *env, optfleet_program_t *program,
                            const optfleet_result_t **result, err_t *error) {
    TRY(optfleet_env_send_reset(env, program, error));
    return receive_or_cancel(env, result, error);
}

status_t optfleet_env_run(optfleet_env_t *env, const optfleet_request_t *request,
                          const optfleet_result_t **result, err_t *error) {
    TRY(optfleet_env_send(env, request, error));
    return receive_or_cancel(env, result, error);
}

status_t optfleet_env_step(optfleet_env_t *env, int64_t action, const optfleet_result_t **result,
                           err_t *error) {
    optfleet_request_t request = {
        .size = sizeof request, .actions = &(optfleet_action_t){action}, .action_count = 1};
    return optfleet_env_run(env, &request, result, error);
}

status_t optfleet_env_observe(optfleet_env_t *env, const char *space, optfleet_value_t *value,
                              err_t *error) {
    optfleet_request_t request = {
        .size = sizeof request, .observe = &space, .observe_count = 1, .skip_observation = true};
    TRY(optfleet_env_run(env, &request, NULL, error));
    *value = env->exchange.values[0];
    return OPTFLEET_OK;
}
