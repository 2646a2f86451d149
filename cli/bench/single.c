// A cached row does its work twice on a fleet with a cache, and times the second.
#include "cli/bench/single.h"

#include "common/env/space.h"
#include "common/os/clock.h"

#include <optfleet/observation.h>

// Each changes nearly any unoptimised program, so that what follows meets a new state.
static const char *const OPENINGS[] = {"-mem2reg",   "-instcombine", "-sroa",
                                       "-early-cse", "-gvn",         "-simplifycfg"};

static int64_t now_ns(void) {
    return clock_read_ns(CLOCK_MONOTONIC);
}

static status_t both_ways(rig_t *rig, rig_task_t task, err_t *err) {
    TRY(rig_with_fleet(rig, false, task, err));
    return rig_with_fleet(rig, true, task, err);
}

// A null `row` makes it a warm-up.
static status_t time_actions(rig_t *rig, const optfleet_action_t *actions, size_t count, cJSON *row,
                             err_t *err) {
    const optfleet_result_t *result = NULL;
    optfleet_request_t request = {sizeof request, actions, count};
    int64_t start_ns = now_ns();
    status_t status = optfleet_env_run(rig->env, &request, &result, err);
    if (status != OPTFLEET_OK && !rig_blames_program(status)) {
        return status;
    }
    if (row && status == OPTFLEET_OK && result->outcome == OPTFLEET_PASS) {
        sheet_sample(row, start_ns, count);
    } else if (row) {
        sheet_fail(row, status == OPTFLEET_OK ? result->message : err->message);
    }
    return OPTFLEET_OK;
}

static status_t first_reward(rig_t *rig, err_t *err) {
    cJSON *row = sheet_row(rig->sheet, "init", false);
    const optfleet_result_t *result = NULL;
    optfleet_request_t request = {sizeof request, &(optfleet_action_t){.text = OPENINGS[0]}, 1};
    TRY(optfleet_env_run(rig->env, &request, &result, err));
    if (result->outcome == OPTFLEET_PASS) {
        sheet_sample(row, rig->opened_ns, 1);
    } else {
        sheet_fail(row, result->message);
    }
    return OPTFLEET_OK;
}

status_t single_init(rig_t *rig, err_t *err) {
    for (uint64_t i = 0; i < rig->repeats; i++) {
        TRY(rig_with_fleet(rig, false, first_reward, err));
    }
    return OPTFLEET_OK;
}

static status_t time_resets(rig_t *rig, err_t *err) {
    cJSON *resets = sheet_row(rig->sheet, "reset", rig->cached);
    cJSON *forks = sheet_row(rig->sheet, "fork", rig->cached);
    for (uint64_t i = 0; i < rig->repeats; i++) {
        TRY(time_actions(rig, &(optfleet_action_t){.text = OPENINGS[0]}, 1, NULL, err));
        int64_t start_ns = now_ns();
        optfleet_env_t *twin = optfleet_env_fork(rig->env);
        sheet_sample(forks, start_ns, 1);
        optfleet_env_destroy(&twin);
        start_ns = now_ns();
        TRY(optfleet_env_reset(rig->env, rig->program, NULL, err));
        sheet_sample(resets, start_ns, 1);
    }
    return OPTFLEET_OK;
}

status_t single_reset(rig_t *rig, err_t *err) {
    return both_ways(rig, time_resets, err);
}

static status_t play(rig_t *rig, const optfleet_action_t *actions, size_t stride, cJSON *row,
                     err_t *err) {
    TRY(optfleet_env_reset(rig->env, rig->program, NULL, err));
    for (size_t at = 0; at < rig->workload.steps; at += stride) {
        TRY(time_actions(rig, &actions[at], stride, row, err));
    }
    return OPTFLEET_OK;
}

static status_t time_episode(rig_t *rig, const optfleet_action_t *actions, err_t *err) {
    TRY(rig->cached ? play(rig, actions, 1, NULL, err) : OPTFLEET_OK);
    TRY(play(rig, actions, 1, sheet_row(rig->sheet, "step", rig->cached), err));
    return play(rig, actions, rig->workload.steps, sheet_row(rig->sheet, "multistep", rig->cached),
                err);
}

static status_t time_steps(rig_t *rig, err_t *err) {
    optfleet_action_t *actions = memory_new(rig->workload.steps, sizeof *actions);
    status_t status = OPTFLEET_OK;
    for (size_t episode = 0; episode < rig->repeats && status == OPTFLEET_OK; episode++) {
        for (size_t step = 0; step < rig->workload.steps; step++) {
            actions[step].index = (int64_t)workload_action(rig->workload, episode, step);
        }
        status = time_episode(rig, actions, err);
    }
    free(actions);
    return status;
}

status_t single_step(rig_t *rig, err_t *err) {
    return both_ways(rig, time_steps, err);
}

// The library gives Inst2vec's statements, and looking them up is part of the cost.
static void embed(const optfleet_inst2vec_t *inst2vec, const optfleet_value_t *statements) {
    size_t row_bytes = OPTFLEET_INST2VEC_WIDTH * sizeof(float);
    size_t most = statements->bytes / 2 + 1;
    int64_t *indices = memory_new(most, sizeof *indices);
    size_t count = optfleet_inst2vec_encode(inst2vec, statements, false, indices, most);
    const float *vectors = optfleet_inst2vec_vectors(inst2vec);
    buffer_t matrix = {0};
    for (size_t i = 0; i < count && i < most; i++) {
        buffer_append(&matrix, vectors + indices[i] * OPTFLEET_INST2VEC_WIDTH, row_bytes);
    }
    buffer_release(&matrix);
    free(indices);
}

static status_t time_observation(rig_t *rig, const char *name, const optfleet_inst2vec_t *inst2vec,
                                 size_t turn, cJSON *row, err_t *err) {
    optfleet_action_t opening = {.text = OPENINGS[turn % COUNT_OF(OPENINGS)]};
    optfleet_request_t request = {sizeof request, &opening, 1, .skip_observation = true};
    TRY(optfleet_env_reset(rig->env, rig->program, NULL, err));
    TRY(optfleet_env_run(rig->env, &request, NULL, err));
    optfleet_value_t value;
    int64_t start_ns = now_ns();
    TRY(optfleet_env_observe(rig->env, name, &value, err));
    if (strcmp(name, "Runtime") == 0 && value.bytes == 0) {
        return err_set(err, OPTFLEET_FAILED, "the program cannot be run; give it a manifest");
    }
    if (inst2vec) {
        embed(inst2vec, &value);
    }
    if (row) {
        sheet_sample(row, start_ns, 1);
    }
    return OPTFLEET_OK;
}

static status_t time_space(rig_t *rig, const char *name, space_t space, err_t *err) {
    cJSON *row = sheet_row(rig->sheet, name, rig->cached);
    optfleet_inst2vec_t *inst2vec = NULL;
    status_t status = OPTFLEET_OK;
    for (size_t turn = 0; turn < rig->repeats && status == OPTFLEET_OK; turn++) {
        if (space == SPACE_INST2VEC && !inst2vec) {
            status = optfleet_inst2vec_open(&inst2vec, err);
        }
        for (int left = rig->cached; left >= 0 && status == OPTFLEET_OK; left--) {
            status = time_observation(rig, name, inst2vec, turn, left ? NULL : row, err);
        }
        if (rig_blames_program(status)) {
            sheet_fail(row, err->message);
            status = OPTFLEET_OK;
        }
    }
    optfleet_inst2vec_destroy(&inst2vec);
    return status;
}

static status_t time_spaces(rig_t *rig, err_t *err) {
    for (size_t i = 0; i < rig->spaces.count; i++) {
        space_t space = 0;
        TRY(space_find(slice_of(rig->spaces.words[i]), &space, err));
        if (!rig->cached || !SPACES[space].uncacheable) {
            TRY(time_space(rig, rig->spaces.words[i], space, err));
        }
    }
    return OPTFLEET_OK;
}

status_t single_observations(rig_t *rig, err_t *err) {
    return both_ways(rig, time_spaces, err);
}
