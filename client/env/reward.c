#include "client/env/reward.h"

#include <math.h>

typedef struct {
    const char *name;
    space_t cost;
    divisor_t divisor;
    baseline_t baseline;
} formula_t;

static const formula_t FORMULAS[] = {
    {"IrInstructionCount", SPACE_INSTRUCTIONS, DIVISOR_ONE},
    {"IrInstructionCountNorm", SPACE_INSTRUCTIONS, DIVISOR_INITIAL},
    {"IrInstructionCountO3", SPACE_INSTRUCTIONS, DIVISOR_GAIN, BASELINE_O3},
    {"IrInstructionCountOz", SPACE_INSTRUCTIONS, DIVISOR_GAIN, BASELINE_OZ},
    {"ObjectTextSizeBytes", SPACE_OBJECT_TEXT, DIVISOR_ONE},
    {"ObjectTextSizeNorm", SPACE_OBJECT_TEXT, DIVISOR_INITIAL},
    {"ObjectTextSizeO3", SPACE_OBJECT_TEXT, DIVISOR_GAIN, BASELINE_O3},
    {"ObjectTextSizeOz", SPACE_OBJECT_TEXT, DIVISOR_GAIN, BASELINE_OZ},
    {"TextSizeBytes", SPACE_TEXT, DIVISOR_ONE},
    {"TextSizeNorm", SPACE_TEXT, DIVISOR_INITIAL},
    {"TextSizeO3", SPACE_TEXT, DIVISOR_GAIN, BASELINE_O3},
    {"TextSizeOz", SPACE_TEXT, DIVISOR_GAIN, BASELINE_OZ},
    {"ObjectCodeSizeBytes", SPACE_OBJECT_CODE, DIVISOR_ONE},
    {"ObjectCodeSizeOz", SPACE_OBJECT_CODE, DIVISOR_GAIN, BASELINE_OZ},
    {"ObjectReadOnlySizeBytes", SPACE_OBJECT_READ_ONLY, DIVISOR_ONE},
    {"ObjectReadOnlySizeOz", SPACE_OBJECT_READ_ONLY, DIVISOR_GAIN, BASELINE_OZ},
    {"ObjectDataSizeBytes", SPACE_OBJECT_DATA, DIVISOR_ONE},
    {"ObjectDataSizeOz", SPACE_OBJECT_DATA, DIVISOR_GAIN, BASELINE_OZ},
    {"ObjectSizeBytes", SPACE_OBJECT, DIVISOR_ONE},
    {"ObjectSizeOz", SPACE_OBJECT, DIVISOR_GAIN, BASELINE_OZ},
};

const char *reward_name_at(size_t index) {
    return index < COUNT_OF(FORMULAS) ? FORMULAS[index].name : NULL;
}

// The cost's baseline of that kind, with its own default parameters.
static query_t baseline_of(space_t cost, baseline_t baseline) {
    for (space_t space = 0; space < SPACE_COUNT; space++) {
        if (SPACES[space].baseline == baseline && SPACES[space].source == cost) {
            return query_of(space);
        }
    }
    query_t query = query_of(cost);
    query.baseline = baseline;
    return query;
}

static status_t resolve(const formula_t *formula, const char *name, reward_t *reward, err_t *err) {
    const query_t usual =
        baseline_of(formula->cost, formula->baseline ? formula->baseline : BASELINE_OZ);
    *reward = (reward_t){.cost = query_of(formula->cost), .divisor = formula->divisor};
    reward->baseline = usual;
    reward->cost.baseline = formula->baseline; // so that it takes the same parameters
    TRY(query_set_parameters(&reward->cost, slice_of(name), err));
    TRY(query_set_parameters(&reward->baseline, slice_of(name), err));
    query_name_t room;
    const char *parameters = query_parameters(reward->cost, formula->cost, &room);
    if (formula->baseline == BASELINE_O3 && strchr(name, '?')) {
        parameters = name + strcspn(name, "?"); // cost and baseline differ in their defaults
    }
    text_print(reward->name, sizeof reward->name, "%s%s", formula->name, parameters);
    reward->cost.baseline = BASELINE_NONE;
    text_print(reward->cost_name, sizeof reward->cost_name, "%s",
               query_name(reward->cost, &room).data);
    return OPTFLEET_OK;
}

static status_t refuse(const char *what, const char *name, bool only_costs, err_t *err) {
    SCOPED_BUFFER known = {0};
    for (size_t i = 0; i < COUNT_OF(FORMULAS); i++) {
        if (!only_costs || FORMULAS[i].divisor == DIVISOR_ONE) {
            buffer_print(&known, "%s%s", i ? ", " : "", FORMULAS[i].name);
        }
    }
    err_format(err, OPTFLEET_BAD_ARGUMENT, "unknown %s '%.80s'; the spaces are %s, Runtime", what,
               name, known.data);
    return OPTFLEET_BAD_ARGUMENT;
}

status_t reward_parse(const char *name, reward_t *reward, err_t *err) {
    for (size_t i = 0; i < COUNT_OF(FORMULAS); i++) {
        if (slice_is(query_stem(slice_of(name)), FORMULAS[i].name)) {
            return resolve(&FORMULAS[i], name, reward, err);
        }
    }
    return refuse("reward space", name, false, err);
}

status_t reward_for_objective(const char *objective, reward_t *reward, err_t *err) {
    const formula_t *found = NULL;
    for (size_t i = 0; i < COUNT_OF(FORMULAS); i++) {
        if (slice_is(query_stem(slice_of(objective)), SPACES[FORMULAS[i].cost].name) &&
            (!found || FORMULAS[i].baseline == BASELINE_OZ)) {
            found = &FORMULAS[i];
        }
    }
    return found ? resolve(found, objective, reward, err)
                 : refuse("objective", objective, true, err);
}

double reward_of_costs(const reward_t *reward, int64_t initial, int64_t baseline, int64_t before,
                       int64_t after) {
    int64_t divisor = reward->divisor == DIVISOR_ONE    ? 1
                      : reward->divisor == DIVISOR_GAIN ? initial - baseline
                                                        : initial;
    return (double)(before - after) / (double)(divisor > 1 ? divisor : 1);
}

double reward_of_run(const run_settings_t *settings, double failure_reward,
                     const optfleet_run_t *run, const row_t *step, bool last) {
    if (step->outcome != OPTFLEET_PASS) {
        return settings->has_penalties ? settings->penalties[run->outcome] : failure_reward;
    }
    if (settings->options.schedule == OPTFLEET_RUN_EACH_STEP) {
        return !last ? NAN : isnan(run->speedup) ? 0 : run->speedup - 1;
    }
    if (step->terminated) {
        return -1000 * run->estimate;
    }
    return digest_equal(&step->state, &step->next_state) ? -1 : 0;
}
