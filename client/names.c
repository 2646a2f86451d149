// The public view of the tables of actions, spaces and outcomes.
#include "client/env/reward.h"
#include "client/observe/value.h"
#include "common/env/catalog.h"
#include "common/env/risk.h"

const char *optfleet_version(void) {
    return OPTFLEET_VERSION;
}

const char *optfleet_outcome_name(optfleet_outcome_t outcome) {
    return outcome <= OPTFLEET_EVAL_FAILED ? OUTCOME_NAMES[outcome] : "UNKNOWN";
}

size_t optfleet_action_count(void) {
    return CATALOG_SIZE;
}

const char *optfleet_action_flag(size_t index) {
    return index < CATALOG_SIZE ? CATALOG[index].flag : NULL;
}

const char *optfleet_action_pipeline(size_t index) {
    return index < CATALOG_SIZE ? CATALOG[index].pipeline : NULL;
}

const char *optfleet_action_note(size_t index) {
    const char *reason = NULL;
    if (index >= CATALOG_SIZE) {
        return NULL;
    }
    risk_t risk = risk_of(slice_of(CATALOG[index].pipeline), &reason);
    return risk != RISK_UNSAFE && CATALOG[index].note ? CATALOG[index].note : reason;
}

bool optfleet_action_is_unsafe(size_t index) {
    return index < CATALOG_SIZE && risk_of(slice_of(CATALOG[index].pipeline), NULL) == RISK_UNSAFE;
}

bool optfleet_action_is_sound(size_t index) {
    return index < CATALOG_SIZE && risk_of(slice_of(CATALOG[index].pipeline), NULL) == RISK_NONE;
}

const char *optfleet_space_name(size_t index) {
    return index < SPACE_COUNT ? SPACES[index].name : NULL;
}

optfleet_kind_t optfleet_space_kind(size_t index) {
    return index < SPACE_COUNT ? value_kind_of((space_t)index) : OPTFLEET_NONE;
}

size_t optfleet_space_length(size_t index) {
    return index < SPACE_COUNT ? SPACES[space_source((space_t)index)].length : 0;
}

const char *optfleet_reward_name(size_t index) {
    return reward_name_at(index);
}
