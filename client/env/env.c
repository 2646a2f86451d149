#include "client/env/env.h"

status_t optfleet_env_new(optfleet_t *fleet, const optfleet_env_options_t *options,
                          optfleet_env_t **env, err_t *error) {
    env_config_t *config = NULL;
    *env = NULL;
    TRY(env_config_new(fleet, options, &config, error));
    *env = memory_new(1, sizeof **env);
    (*env)->fleet = session_retain(fleet);
    (*env)->config = config;
    return OPTFLEET_OK;
}

void optfleet_env_destroy(optfleet_env_t **env) {
    optfleet_env_t *destroyed = *env;
    *env = NULL;
    if (destroyed) {
        exchange_end(destroyed);
        exchange_clear(&destroyed->exchange);
        free(destroyed->exchange.block);
        env_begin(destroyed, NULL, NULL, (log_position_t){0});
        episode_log_release(&destroyed->episode_log);
        feature_cache_release(&destroyed->feature_cache);
        env_config_release(&destroyed->config);
        session_release(&destroyed->fleet);
        free(destroyed);
    }
}

void env_begin(optfleet_env_t *env, optfleet_program_t *program, history_t *history,
               log_position_t position) {
    episode_log_end_episode(env);
    run_result_release(&env->stopwatch.present);
    program_retain(program);
    history_retain(history);
    optfleet_program_destroy(&env->program);
    history_release(&env->history);
    env->program = program;
    env->history = history;
    env->position = position;
}

optfleet_env_t *optfleet_env_fork(const optfleet_env_t *env) {
    optfleet_env_t *twin = memory_new(1, sizeof *twin);
    twin->fleet = session_retain(env->fleet);
    twin->config = env->config;
    twin->config->references++;
    env_begin(twin, env->program, env->history, env->position);
    episode_log_inherit(&twin->episode_log, &env->episode_log);
    stopwatch_inherit(&twin->stopwatch, &env->stopwatch);
    return twin;
}

status_t optfleet_env_rewind(optfleet_env_t *env, size_t depth, err_t *error) {
    if (env->exchange.busy) {
        return err_set(error, OPTFLEET_BAD_ARGUMENT, "receive or cancel before a rewind");
    }
    if (depth > optfleet_env_depth(env)) {
        return err_set(error, OPTFLEET_BAD_ARGUMENT, "cannot rewind to %zu actions from %zu", depth,
                       optfleet_env_depth(env));
    }
    history_t *at = env->history;
    while (at && at->depth > depth) {
        at = at->before;
    }
    if (at && !digest_is_set(&at->step.state)) {
        return err_set(error, OPTFLEET_BAD_ARGUMENT,
                       "that state is inside a sequence that was taken with last_only");
    }
    env_begin(env, env->program, at, at ? at->position : (log_position_t){0});
    return OPTFLEET_OK;
}

status_t optfleet_env_resume(optfleet_env_t *env, uint64_t steps, err_t *error) {
    if (env->exchange.busy) {
        return err_set(error, OPTFLEET_BAD_ARGUMENT, "receive or cancel before a resume");
    }
    if (steps < optfleet_env_depth(env) || steps >> 40) {
        return err_set(error, OPTFLEET_BAD_ARGUMENT,
                       "an episode of %zu actions has at least as many steps, and fewer than 2^40",
                       optfleet_env_depth(env));
    }
    env->position.steps = steps;
    env_begin(env, env->program, env->history, env->position);
    return OPTFLEET_OK;
}

size_t optfleet_env_action_count(const optfleet_env_t *env) {
    return env->config->action_count;
}

const char *optfleet_env_action_name(const optfleet_env_t *env, size_t index) {
    return index < env->config->action_count ? env->config->actions[index]->name.data : NULL;
}

static optfleet_id_t id_of(digest_t state) {
    optfleet_id_t id = {""};
    if (digest_is_set(&state)) {
        memcpy(id.text, digest_hex(&state).text, sizeof id.text);
    }
    return id;
}

optfleet_id_t optfleet_env_state(const optfleet_env_t *env) {
    return env->program ? id_of(env_current(env).state) : (optfleet_id_t){""};
}

uint64_t optfleet_env_instructions(const optfleet_env_t *env) {
    return env->program ? env_current(env).instructions : 0;
}

uint64_t optfleet_env_steps(const optfleet_env_t *env) {
    return env->position.steps;
}

size_t optfleet_env_depth(const optfleet_env_t *env) {
    return env->history ? env->history->depth : 0;
}

void optfleet_env_history(const optfleet_env_t *env, optfleet_move_t *moves) {
    for (const history_t *at = env->history; at; at = at->before) {
        moves[at->depth - 1] = (optfleet_move_t){
            .action = {at->action->index, at->action->name.data},
            .pipeline = at->action->pipeline.data,
            .state = id_of(at->step.state),
            .instructions = at->step.instructions,
            .had_no_effect = at->had_no_effect,
        };
    }
}
