// An environment. env.c has its life and its episode, send.c starts a request, and receive.c turns
// the answer into a new state, a reward and log rows.
#ifndef CLIENT_ENV_ENV_H
#define CLIENT_ENV_ENV_H

#include "client/env/env_config.h"
#include "client/env/episode_log.h"
#include "client/env/feature_cache.h"
#include "client/env/history.h"
#include "client/env/timing.h"

// What a reward that takes code generation adds to a request. price.c has the logic.
typedef struct {
    bool asked;     // the item's last space is the cost
    call_t before;  // asks for the cost of the present state, if that is not known
    err_t *refusal; // why the request's last state has no cost
    err_t *failure; // of `before`
} price_t;

// One request, from its send until the next.
typedef struct {
    bool busy;
    call_t call;
    uint64_t arrival;
    optfleet_program_t *reset_to; // null for a step
    queries_t facts;              // that the result needs
    bool unlogged;
    bool observes; // the first of `spaces` is the environment's own
    ARRAY_OF(action_t *) actions;
    queries_t spaces;
    price_t price;
    timing_t timing;

    packet_t *packet;
    const result_t *answer;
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
    optfleet_program_t *program; // null before the first reset
    history_t *history;
    log_position_t position;
    episode_log_t episode_log;
    stopwatch_t stopwatch;
    feature_cache_t feature_cache;
    exchange_t exchange;
};

static inline step_t env_current(const optfleet_env_t *env) {
    return env->history ? env->history->step
                        : (step_t){env->program->start, env->program->instructions};
}

// Whether a space's value comes from a worker, and not from the program or the step itself.
static inline bool env_asks_for(query_t query) {
    return !query.baseline && query.space != SPACE_IR_SHA1 && query.space != SPACE_INSTRUCTIONS &&
           !SPACES[query.space].run;
}

// Begins an episode at the end of `history`.
void env_begin(optfleet_env_t *env, optfleet_program_t *program, history_t *history,
               log_position_t position);

// Once its answer has arrived: the error that a receive would give. Changes nothing.
status_t env_check_answer(const optfleet_env_t *env, err_t *err);

// Ends the request, but keeps what its result points to.
void exchange_end(optfleet_env_t *env);

// Drops that too.
void exchange_clear(exchange_t *exchange);

#endif
