#include "client/env/env_config.h"

#include "client/util/sized.h"
#include "common/env/catalog.h"

#include <cjson/cJSON.h>
#include <inttypes.h>

enum { MOST_ACTIONS = 1 << 20 };

static status_t find_spaces(env_config_t *config, const optfleet_env_options_t *options,
                            err_t *err) {
    queries_t *facts = &config->facts;
    facts->at = config->fact_room;
    if (options->observation) {
        TRY(query_parse(slice_of(options->observation), &config->observation, err));
        config->observes = true;
        if (SPACES[config->observation.space].run) {
            TRY(run_order_read_name(options->observation, &(order_t){0}, err));
        } else {
            facts->at[facts->count++] = config->observation;
        }
    }
    if (options->reward) {
        TRY(reward_parse(options->reward, &config->reward, err));
        config->rewards = true;
        facts->at[facts->count++] = config->reward.cost;
        if (config->reward.divisor == DIVISOR_GAIN) {
            facts->at[facts->count++] = config->reward.baseline;
        }
    }
    return OPTFLEET_OK;
}

static void add_action(env_config_t *config, action_t *action) {
    config->actions[config->action_count++] = action;
    if (!table_get(config->by_name, action->name)) {
        table_put(config->by_name, action->name, action, 0);
    }
}

static status_t make_actions(env_config_t *config, const optfleet_env_options_t *options,
                             err_t *err) {
    size_t count = options->actions ? options->action_count : CATALOG_SIZE;
    if (count == 0 || count > MOST_ACTIONS) {
        return err_set(err, OPTFLEET_BAD_ACTION, "an action space has 1 to %d actions, not %zu",
                       MOST_ACTIONS, count);
    }
    config->actions = memory_new(count + 1, sizeof(action_t *));
    for (size_t i = 0; i < count; i++) {
        action_t *action = NULL;
        if (options->actions) {
            TRY(action_parse(options->actions[i], (int64_t)i, &action, err));
        } else {
            action =
                action_new(slice_of(CATALOG[i].flag), slice_of(CATALOG[i].pipeline), (int64_t)i);
        }
        add_action(config, action);
    }
    if (options->terminal_action) {
        add_action(config, action_new(slice_of("end-of-episode"), slice_of(""), (int64_t)count));
    }
    return OPTFLEET_OK;
}

static status_t keep_names(env_config_t *config, const optfleet_env_options_t *options,
                           err_t *err) {
    if (slice_of(options->description).size > MIB) {
        return err_set(err, OPTFLEET_OVERLOADED, "a description is limited to 1 MiB");
    }
    config->description = options->description ? text_copy(slice_of(options->description)) : NULL;
    if (!config->observes) {
        return OPTFLEET_OK;
    }
    config->observation_name = text_copy(slice_of(options->observation));
    query_t query = config->observation;
    const space_info_t *space = &SPACES[query.space];
    if (((space->shape == SHAPE_VECTOR && space->length) || space->shape == SHAPE_INTEGER) &&
        !space->uncacheable && !query.baseline) {
        query_name_t room;
        config->vector_space = text_copy(query_name(query, &room));
    }
    return OPTFLEET_OK;
}

static void add_text(cJSON *object, const char *key, const char *text) {
    cJSON_AddItemToObject(object, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void env_config_describe(env_config_t *config) {
    if (config->settings) {
        return;
    }
    cJSON *json = cJSON_CreateObject();
    add_text(json, "observation_space", config->observation_name);
    add_text(json, "reward_space", config->rewards ? config->reward.name : NULL);
    cJSON *names = cJSON_AddArrayToObject(json, "actions");
    cJSON *pipelines = cJSON_AddArrayToObject(json, "pipelines");
    for (size_t i = 0; i < config->action_count; i++) {
        cJSON_AddItemToArray(names, cJSON_CreateString(config->actions[i]->name.data));
        cJSON_AddItemToArray(pipelines, cJSON_CreateString(config->actions[i]->pipeline.data));
    }
    cJSON_AddBoolToObject(json, "terminal_action",
                          config->actions[config->action_count - 1]->pipeline.size == 0);
    cJSON_AddNumberToObject(json, "max_episode_steps", (double)config->max_episode_steps);
    cJSON_AddNumberToObject(json, "failure_reward", config->failure_reward);
    cJSON_AddBoolToObject(json, "continue_on_failure", config->continue_on_failure);
    cJSON_AddNumberToObject(json, "step_timeout_ms", (double)config->step_timeout_ms);
    cJSON_AddNumberToObject(json, "memory_mb", (double)config->memory_mb);
    add_text(json, "description", config->description);
    config->settings = memory_check(cJSON_PrintUnformatted(json));
    config->settings_id = digest_of(slice_of(config->settings));
    cJSON_Delete(json);
}

status_t env_config_new(const optfleet_t *fleet, const optfleet_env_options_t *options,
                        env_config_t **config, err_t *err) {
    optfleet_env_options_t own;
    TRY(sized_copy(&own, sizeof own, options, err));
    TRY(session_check_limit(own.step_timeout_ms | own.memory_mb, err));
    *config = memory_new(1, sizeof **config);
    **config = (env_config_t){
        .references = 1,
        .by_name = table_new(TABLE_UNLIMITED, NULL),
        .max_episode_steps = own.max_episode_steps,
        .failure_reward = own.failure_reward,
        .continue_on_failure = own.continue_on_failure,
        .step_timeout_ms = own.step_timeout_ms ? own.step_timeout_ms : fleet->step_timeout_ms,
        .memory_mb = own.memory_mb ? own.memory_mb : fleet->memory_mb,
    };
    status_t status = find_spaces(*config, &own, err);
    if (status == OPTFLEET_OK) {
        status = make_actions(*config, &own, err);
    }
    if (status == OPTFLEET_OK) {
        status = keep_names(*config, &own, err);
    }
    if (status != OPTFLEET_OK) {
        env_config_release(config);
    }
    return status;
}

void env_config_release(env_config_t **config) {
    env_config_t *released = *config;
    *config = NULL;
    if (released && --released->references == 0) {
        for (size_t i = 0; i < released->action_count; i++) {
            action_release(&released->actions[i]);
        }
        table_destroy(&released->by_name);
        free(released->actions);
        free(released->observation_name);
        free(released->description);
        free(released->vector_space);
        free(released->settings);
        free(released);
    }
}

status_t env_config_find_action(const env_config_t *config, optfleet_action_t given,
                                action_t **action, err_t *err) {
    const char *text = given.text;
    if (text && (!text[0] || text[strspn(text, "0123456789")])) {
        action_t *member = table_get(config->by_name, slice_of(text));
        if (!member) {
            return action_parse(text, -1, action, err);
        }
        given.index = member->index;
    } else if (text) {
        given.index = strtoll(text, NULL, 10);
    }
    if (given.index < 0 || (uint64_t)given.index >= config->action_count) {
        return err_set(err, OPTFLEET_BAD_ACTION, "action %" PRId64 " is outside 0 to %zu",
                       given.index, config->action_count - 1);
    }
    *action = action_retain(config->actions[given.index]);
    return OPTFLEET_OK;
}
