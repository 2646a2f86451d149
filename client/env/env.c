#include "client/env/env.h"

#include <sodium.h>

void exchange_end(exchange_t *exchange) {
    calls_cancel(&exchange->call);
    calls_cancel(&exchange->size_call);
    for (size_t i = 0; i < exchange->actions.count; i++) {
        action_release(&exchange->actions.at[i]);
    }
    exchange->actions.count = 0;
    optfleet_program_destroy(&exchange->reset_to);
    exchange->busy = false;
}

void exchange_clear(exchange_t *exchange) {
    history_release(&exchange->run.rival);
    run_result_release(&exchange->run.result);
    packet_release(&exchange->packet);
    arena_release(&exchange->texts);
    *exchange = (exchange_t){.block = exchange->block, .block_bytes = exchange->block_bytes};
}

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
        exchange_end(&destroyed->exchange);
        exchange_clear(&destroyed->exchange);
        free(destroyed->exchange.block);
        env_begin(destroyed, NULL, NULL, (log_position_t){0});
        episode_log_release(&destroyed->log);
        feature_cache_release(&destroyed->feature_cache);
        env_config_release(&destroyed->config);
        session_release(&destroyed->fleet);
        free(destroyed);
    }
}

void env_begin(optfleet_env_t *env, optfleet_program_t *program, history_t *history,
               log_position_t position) {
    episode_log_end_episode(&env->log);
    run_result_release(&env->last_samples);
    history_release(&env->failures);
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
    episode_log_inherit(&twin->log, &env->log);
    twin->run_settings = env->run_settings;
    twin->last_samples = run_result_retain(env->last_samples);
    twin->failures = history_retain(env->failures);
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
    episode_log_end_episode(&env->log);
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
    return history_depth(env->history);
}

static void list_moves(const history_t *history, optfleet_move_t *moves) {
    for (const history_t *at = history; at && moves; at = at->before) {
        moves[at->depth - 1] = (optfleet_move_t){
            .action = {at->action->index, at->action->name.data},
            .pipeline = at->action->pipeline.data,
            .state = id_of(at->step.state),
            .instructions = at->step.instructions,
            .had_no_effect = at->had_no_effect,
        };
    }
}

void optfleet_env_history(const optfleet_env_t *env, optfleet_move_t *moves) {
    list_moves(env->history, moves);
}

size_t optfleet_env_failures(const optfleet_env_t *env, optfleet_move_t *moves) {
    list_moves(env->failures, moves);
    return history_depth(env->failures);
}

status_t optfleet_env_add_failure(optfleet_env_t *env, optfleet_action_t action,
                                  const char *state_id, err_t *error) {
    step_t step = {0};
    size_t size = 0;
    if (sodium_hex2bin(step.state.bytes, DIGEST_BYTES, state_id, strlen(state_id), NULL, &size,
                       NULL) != 0 ||
        size != DIGEST_BYTES) {
        return err_set(error, OPTFLEET_BAD_ARGUMENT, "a state's id is 40 hex digits");
    }
    action_t *found = NULL;
    TRY(env_config_find_action(env->config, action, &found, error));
    history_push(&env->failures, found, &step.state, step, env->position);
    action_release(&found);
    return OPTFLEET_OK;
}

status_t optfleet_env_set_runtime(optfleet_env_t *env, const optfleet_runtime_options_t *options,
                                  err_t *error) {
    run_settings_t settings;
    TRY(run_settings_read(options, &settings, error));
    const env_config_t *config = env->config;
    const char *fault = NULL;
    if (env->exchange.busy) {
        fault = "receive or cancel before changing how programs are run";
    } else if (settings.options.schedule && config->rewards) {
        fault = "an environment that rewards run time takes no reward space";
    } else if (settings.options.schedule == OPTFLEET_RUN_AT_END &&
               config->actions[config->action_count - 1]->pipeline.size > 0) {
        fault = "an environment that runs the program at the end needs terminal_action";
    }
    if (fault) {
        return err_set(error, OPTFLEET_BAD_ARGUMENT, "%s", fault);
    }
    env->run_settings = settings;
    return OPTFLEET_OK;
}

const optfleet_run_t *optfleet_env_last_run(const optfleet_env_t *env) {
    const run_result_t *result = env->exchange.run.result;
    return result && !env->exchange.busy ? &result->run : NULL;
}

void optfleet_env_set_reward(optfleet_env_t *env, double reward, bool terminated, bool truncated) {
    episode_log_set_reward(&env->log, reward, terminated, truncated);
    session_send_log(env->fleet);
}

status_t optfleet_env_attach(optfleet_env_t *env, optfleet_scope_t scope, const char *name,
                             optfleet_datum_t datum, err_t *error) {
    note_t note;
    TRY(episode_log_make_note(name, datum, &note, error));
    episode_view_t view = env_view(env);
    return episode_log_attach(&env->log, &view, scope, note, datum.kind != OPTFLEET_DATUM_NONE,
                              error);
}
