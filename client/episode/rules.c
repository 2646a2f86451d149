#include "client/episode/rules.h"

#include "client/sized.h"
#include "common/env/catalog.h"

#include <inttypes.h>

enum { MOST_ACTIONS = 1 << 20 };

static status_t find_spaces(rules_t *rules, const optfleet_env_options_t *options, err_t *err) {
    queries_t *facts = &rules->facts;
    facts->at = rules->fact_room;
    if (options->observation) {
        TRY(query_parse(slice_of(options->observation), &rules->observation, err));
        rules->observes = true;
        facts->at[facts->count++] = rules->observation;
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
