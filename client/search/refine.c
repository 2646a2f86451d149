#include "client/search/refine.h"

enum { MOST_STEPS = 16 };

status_t refine_begin(refine_t *refine, const optfleet_env_t *model, climb_t *climb,
                      uint64_t step_timeout_ms, err_t *err) {
    optfleet_env_options_t options = {sizeof options, .step_timeout_ms = step_timeout_ms};
    for (size_t i = 0; i < TUNER_BATCH; i++) {
        TRY(optfleet_env_new(model->fleet, &options, &refine->probes[i], err));
    }
    refine->whole = optfleet_env_fork(model);
    refine->bytes = SPACES[model->config->reward.cost.space].lowered;
    refine->start = refine->bytes ? NULL : history_retain(climb->best.history);
    refine->tuner =
        tuner_new((tuner_options_t){random_next(&climb->random), climb->limits.most_risk,
                                    MOST_STEPS, .steps_only = !refine->bytes},
                  &(tuning_t){0});
    return OPTFLEET_OK;
}

static optfleet_env_t *env_of(const refine_t *refine, size_t index) {
    bool whole = tuner_candidate(refine->tuner, index)->kind == MEASURE_WHOLE;
    return whole ? refine->whole : refine->probes[index];
}

bool refine_is_due(const refine_t *refine) {
    return refine->taken == refine->batch || optfleet_env_arrival(env_of(refine, refine->taken));
}

static log_position_t start_position(const refine_t *refine) {
    return refine->start ? refine->start->position : (log_position_t){0};
}

static status_t send_candidate(refine_t *refine, size_t index, err_t *err) {
    const candidate_t *candidate = tuner_candidate(refine->tuner, index);
    optfleet_action_t *actions = memory_new(candidate->actions.count + 1, sizeof *actions);
    for (size_t i = 0; i < candidate->actions.count; i++) {
        actions[i].text = candidate->actions.words[i];
    }
    space_t space = candidate->kind == MEASURE_ADVICE ? SPACE_INLINE_ADVICE
                    : refine->bytes                   ? SPACE_FUNCTION_SIZES
                                                      : SPACE_FUNCTION_FEATURES;
    // A probe may delete functions, and a log's reader would take that for the smallest program.
    bool is_probe = candidate->kind != MEASURE_WHOLE;
    optfleet_request_t request = {sizeof request,      actions,  candidate->actions.count,
                                  &SPACES[space].name, is_probe, .unlogged = is_probe};
    optfleet_env_t *env = env_of(refine, index);
    env_begin(env, refine->whole->program, refine->start, start_position(refine));
    status_t status = optfleet_env_send(env, &request, err);
    free(actions);
    return status;
}

static status_t take_result(refine_t *refine, climb_t *climb, optfleet_progress_t *progress,
                            err_t *err) {
    size_t index = refine->taken++;
    optfleet_env_t *env = env_of(refine, index);
    const optfleet_result_t *result = NULL;
    status_t status = optfleet_env_receive(env, &result, err);
    progress->evaluations++;
    if (status != OPTFLEET_OK) {
        // Any other failure costs only this candidate.
        return status == OPTFLEET_INTERRUPTED || status == OPTFLEET_UNAVAILABLE ? status
                                                                                : OPTFLEET_OK;
    }
    if (env == refine->whole) {
        progress->steps += env->position.steps - start_position(refine).steps;
    }
    if (result->outcome != OPTFLEET_PASS) {
        return OPTFLEET_OK;
    }
    if (env != refine->whole) {
        tuner_report(refine->tuner, index, (slice_t){result->values->data, result->values->bytes},
                     0);
    } else if (env->history && env->history->cost != COST_UNKNOWN) {
        tuner_report(refine->tuner, index, (slice_t){0}, (uint64_t)env->history->cost);
        climb_learn(climb, env->history, 1, 0);
    }
    return OPTFLEET_OK;
}

status_t refine_advance(refine_t *refine, climb_t *climb, double spent,
                        optfleet_progress_t *progress, err_t *err) {
    if (refine->taken < refine->batch) {
        return refine_is_due(refine) ? take_result(refine, climb, progress, err) : OPTFLEET_OK;
    }
    size_t count = tuner_plan(refine->tuner, spent);
    refine->over = count == 0;
    for (refine->taken = refine->batch = 0; refine->batch < count; refine->batch++) {
        TRY(send_candidate(refine, refine->batch, err));
    }
    return OPTFLEET_OK;
}

void refine_release(refine_t *refine) {
    for (size_t i = 0; i < TUNER_BATCH; i++) {
        optfleet_env_destroy(&refine->probes[i]);
    }
    optfleet_env_destroy(&refine->whole);
    history_release(&refine->start);
    tuner_destroy(&refine->tuner);
}
