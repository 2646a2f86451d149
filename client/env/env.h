// An environment: an episode on a program, and at most one request under way.
//
// Only the client holds an episode. It is the program and a history of the actions that passed,
// each with the id that it led to. That is enough for any worker to rebuild the state, and it is
// immutable, so a fork shares it. step.c alone changes it.
#ifndef CLIENT_ENV_ENV_H
#define CLIENT_ENV_ENV_H

#include "client/env/episode_log.h"
#include "client/env/feature_cache.h"
#include "client/env/run_result.h"

// What running the program adds to a request. All zeroes is one that runs nothing.
typedef struct {
    bool ordered;     // the item had an order, even if it has been sent again without
    bool rewarded;    // the environment's schedule gives the rewards
    bool measured;    // at the caller's request, so a failure is only reported
    bool keeps_steps; // also if the run fails
    history_t *rival;
    run_result_t *result;
    int64_t sent_ns;
    double sent_at; // seconds since 1970
} request_run_t;

// One request, from its send until the next, since its result points into it.
typedef struct {
    bool busy;
    uint64_t arrival;             // orders the answers of a fleet
    optfleet_program_t *reset_to; // null for a step
    bool unlogged;
    ARRAY_OF(action_t *) actions;
    queries_t spaces;
    bool observes;   // the first of `spaces` is the environment's own
    queries_t facts; // of the program, that the result needs
    call_t call;
    request_run_t run;

    // For a reward in bytes, which takes code generation:
    bool asks_size;       // as the item's last space
    call_t size_call;     // for that of the present state, if the history lacks it
    err_t *size_failure;  // of that call
    slice_t cannot_lower; // why the last state has no size, so that the steps fail

    packet_t *packet;
    result_t answer;
    optfleet_value_t *values; // one for each of `spaces`
    optfleet_result_t result;
    digest_hex_t id; // for IrSha1 to point to

    // One block holds every array above. It is kept, so that a step allocates nothing here.
    char *block;
    size_t block_bytes;
    arena_t texts;
} exchange_t;

struct optfleet_env {
    optfleet_t *fleet;
    env_config_t *config;
    run_settings_t run_settings;

    optfleet_program_t *program; // null before the first reset
    history_t *history;
    history_t *failures; // the steps that failed, each with the state that it failed in
    log_position_t position;
    run_result_t *last_samples; // of the present state, if there are any

    episode_log_t log;
    feature_cache_t feature_cache;
    exchange_t exchange;
};

static inline step_t env_current(const optfleet_env_t *env) {
    return env->history ? env->history->step
                        : (step_t){env->program->start, env->program->instructions};
}

static inline episode_view_t env_view(const optfleet_env_t *env) {
    const char *reward = env->run_settings.options.schedule ? "Runtime" : NULL;
    return (episode_view_t){env->program, env->config, env->history, env->position,
                            env->config->rewards ? env->config->reward.name : reward};
}

// Begins an episode at the end of `history`.
void env_begin(optfleet_env_t *env, optfleet_program_t *program, history_t *history,
               log_position_t position);

// Ends the request, but keeps what its result points to.
void exchange_end(exchange_t *exchange);

// Drops that too.
void exchange_clear(exchange_t *exchange);

#endif
