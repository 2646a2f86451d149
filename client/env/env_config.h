// An environment's options, checked and resolved. Immutable and counted, so forks share them.
#ifndef CLIENT_ENV_ENV_CONFIG_H
#define CLIENT_ENV_ENV_CONFIG_H

#include "client/env/action.h"
#include "client/env/program.h"
#include "client/env/reward.h"

typedef struct {
    size_t references;
    bool observes;
    query_t observation;
    char *observation_name;
    bool rewards;
    reward_t reward;
    queries_t facts; // that a reset needs
    query_t fact_room[3];
    action_t **actions;
    size_t action_count;
    table_t *by_name;
    uint64_t max_episode_steps;
    double failure_reward;
    bool continue_on_failure;
    uint64_t step_timeout_ms;
    uint64_t memory_mb;

    // For the log.
    char *description;
    char *vector_space; // null unless the observation is numbers that a worker computes
    char *settings;     // null until env_config_describe()
    digest_t settings_id;
} env_config_t;

status_t env_config_new(const optfleet_t *fleet, const optfleet_env_options_t *options,
                        env_config_t **config, err_t *err);
void env_config_release(env_config_t **config);

// Fills in `settings`: every option as JSON.
void env_config_describe(env_config_t *config);

// The caller releases `action`.
status_t env_config_find_action(const env_config_t *config, optfleet_action_t given,
                                action_t **action, err_t *err);

#endif
