// An environment's options, checked and resolved. Immutable and counted, so forks share them.
#ifndef CLIENT_EPISODE_RULES_H
#define CLIENT_EPISODE_RULES_H

#include "client/episode/action.h"
#include "client/episode/reward.h"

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
    char *settings;     // null until rules_describe()
    digest_t settings_id;
} rules_t;

status_t rules_new(const optfleet_t *fleet, const optfleet_env_options_t *options, rules_t **rules,
                   err_t *err);
void rules_release(rules_t **rules);

// Fills in `settings`: every option as JSON.
void rules_describe(rules_t *rules);

// The caller releases `action`.
status_t rules_find_action(const rules_t *rules, optfleet_action_t given, action_t **action,
                           err_t *err);

#endif
