#include "client/episode/rules.h"

#include "client/run/timing.h"
#include "client/sized.h"
#include "common/env/catalog.h"

#include <cjson/cJSON.h>
#include <inttypes.h>

enum { MOST_ACTIONS = 1 << 20 };

static status_t find_spaces(rules_t *rules, const optfleet_env_options_t *options, err_t *err) {
    queries_t *facts = &rules->facts;
    facts->at = rules->fact_room;
    if (options->observation) {
        TRY(query_parse(slice_of(options->observation), &rules->observation, err));
        rules->observes = true;
        if (SPACES[rules->observation.space].run) {
            TRY(timing_read_name(options->observation, &(order_t){0}, err));
        } else {
            facts->at[facts->count++] = rules->observation;
        }
    }
    if (options->reward) {
        TRY(reward_parse(options->reward, &rules->reward, err));
        rules->rewards = true;
        facts->at[facts->count++] = rules->reward.cost;
        if (rules->reward.divisor == DIVISOR_GAIN) {
            facts->at[facts->count++] = rules->reward.baseline;
        }
    }
    return OPTFLEET_OK;
}

static void add_action(rules_t *rules, action_t *action) {
    rules->actions[rules->action_count++] = action;
    if (!table_get(rules->by_name, action->name)) {
        table_put(rules->by_name, action->name, action, 0);
    }
}

static status_t make_actions(rules_t *rules, const optfleet_env_options_t *options, err_t *err) {
    size_t count = options->actions ? options->action_count : CATALOG_SIZE;
    if (count == 0 || count > MOST_ACTIONS) {
        return err_set(err, OPTFLEET_BAD_ACTION, "an action space has 1 to %d actions, not %zu",
                       MOST_ACTIONS, count);
    }
    rules->actions = memory_new(count + 1, sizeof(action_t *));
    for (size_t i = 0; i < count; i++) {
        action_t *action = NULL;
        if (options->actions) {
            TRY(action_parse(options->actions[i], (int64_t)i, &action, err));
        } else {
            action =
                action_new(slice_of(CATALOG[i].flag), slice_of(CATALOG[i].pipeline), (int64_t)i);
        }
        add_action(rules, action);
    }
    if (options->terminal_action) {
        add_action(rules, action_new(slice_of("end-of-episode"), slice_of(""), (int64_t)count));
    }
    return OPTFLEET_OK;
}

static status_t keep_names(rules_t *rules, const optfleet_env_options_t *options, err_t *err) {
    if (slice_of(options->description).size > MIB) {
        return err_set(err, OPTFLEET_OVERLOADED, "a description is limited to 1 MiB");
    }
    rules->description = options->description ? text_copy(slice_of(options->description)) : NULL;
    if (!rules->observes) {
        return OPTFLEET_OK;
    }
    rules->observation_name = text_copy(slice_of(options->observation));
    query_t query = rules->observation;
    const space_info_t *space = &SPACES[query.space];
    if (((space->shape == SHAPE_VECTOR && space->length) || space->shape == SHAPE_INTEGER) &&
        !space->uncacheable && !query.baseline) {
        query_name_t room;
        rules->vector_space = text_copy(query_name(query, &room));
    }
    return OPTFLEET_OK;
}

static void add_text(cJSON *object, const char *key, const char *text) {
    cJSON_AddItemToObject(object, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void rules_describe(rules_t *rules) {
    if (rules->settings) {
        return;
    }
    cJSON *json = cJSON_CreateObject();
    add_text(json, "observation_space", rules->observation_name);
    add_text(json, "reward_space", rules->rewards ? rules->reward.name : NULL);
    cJSON *names = cJSON_AddArrayToObject(json, "actions");
    cJSON *pipelines = cJSON_AddArrayToObject(json, "pipelines");
    for (size_t i = 0; i < rules->action_count; i++) {
        cJSON_AddItemToArray(names, cJSON_CreateString(rules->actions[i]->name.data));
        cJSON_AddItemToArray(pipelines, cJSON_CreateString(rules->actions[i]->pipeline.data));
    }
    cJSON_AddBoolToObject(json, "terminal_action",
                          rules->actions[rules->action_count - 1]->pipeline.size == 0);
    cJSON_AddNumberToObject(json, "max_episode_steps", (double)rules->max_episode_steps);
    cJSON_AddNumberToObject(json, "failure_reward", rules->failure_reward);
    cJSON_AddBoolToObject(json, "continue_on_failure", rules->continue_on_failure);
    cJSON_AddNumberToObject(json, "step_timeout_ms", (double)rules->step_timeout_ms);
    cJSON_AddNumberToObject(json, "memory_mb", (double)rules->memory_mb);
    add_text(json, "description", rules->description);
    rules->settings = memory_check(cJSON_PrintUnformatted(json));
    rules->settings_id = digest_of(slice_of(rules->settings));
    cJSON_Delete(json);
}

status_t rules_new(const optfleet_t *fleet, const optfleet_env_options_t *options, rules_t **rules,
                   err_t *err) {
    optfleet_env_options_t own;
    TRY(sized_copy(&own, sizeof own, options, err));
    TRY(session_check_limit(own.step_timeout_ms | own.memory_mb, err));
    *rules = memory_new(1, sizeof **rules);
    **rules = (rules_t){
        .references = 1,
        .by_name = table_new(TABLE_UNLIMITED, NULL),
        .max_episode_steps = own.max_episode_steps,
        .failure_reward = own.failure_reward,
        .continue_on_failure = own.continue_on_failure,
        .step_timeout_ms = own.step_timeout_ms ? own.step_timeout_ms : fleet->step_timeout_ms,
        .memory_mb = own.memory_mb ? own.memory_mb : fleet->memory_mb,
    };
    status_t status = find_spaces(*rules, &own, err);
    if (status == OPTFLEET_OK) {
        status = make_actions(*rules, &own, err);
    }
    if (status == OPTFLEET_OK) {
        status = keep_names(*rules, &own, err);
    }
    if (status != OPTFLEET_OK) {
        rules_release(rules);
    }
    return status;
}

void rules_release(rules_t **rules) {
    rules_t *released = *rules;
    *rules = NULL;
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

status_t rules_find_action(const rules_t *rules, optfleet_action_t given, action_t **action,
                           err_t *err) {
    const char *text = given.text;
    if (text && (!text[0] || text[strspn(text, "0123456789")])) {
        action_t *member = table_get(rules->by_name, slice_of(text));
        if (!member) {
            return action_parse(text, -1, action, err);
        }
        given.index = member->index;
    } else if (text) {
        given.index = strtoll(text, NULL, 10);
    }
    if (given.index < 0 || (uint64_t)given.index >= rules->action_count) {
        return err_set(err, OPTFLEET_BAD_ACTION, "action %" PRId64 " is outside 0 to %zu",
                       given.index, rules->action_count - 1);
    }
    *action = action_retain(rules->actions[given.index]);
    return OPTFLEET_OK;
}
