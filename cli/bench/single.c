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

static status_t both_ways(bench_context_t *bench, bench_context_task_t task, err_t *err) {
    TRY(bench_context_with_fleet(bench, false, task, err));
    return bench_context_with_fleet(bench, true, task, err);
}

// A null `row` makes it a warm-up.
static status_t time_actions(bench_context_t *bench, const optfleet_action_t *actions, size_t count,
                             cJSON *row, err_t *err) {
    const optfleet_result_t *result = NULL;
    optfleet_request_t request = {sizeof request, actions, count};
    int64_t start_ns = now_ns();
    status_t status = optfleet_env_run(bench->env, &request, &result, err);
    if (status != OPTFLEET_OK && !bench_context_blames_program(status)) {
        return status;
    }
    if (row && status == OPTFLEET_OK && result->outcome == OPTFLEET_PASS) {
        bench_result_sample(row, start_ns, count);
    } else if (row) {
        bench_result_fail(row, status == OPTFLEET_OK ? result->message : err->message);
    }
    return OPTFLEET_OK;
}

static status_t first_reward(bench_context_t *bench, err_t *err) {
    cJSON *row = bench_result_row(bench->result, "init", false);
    const optfleet_result_t *result = NULL;
    optfleet_request_t request = {sizeof request, &(optfleet_action_t){.text = OPENINGS[0]}, 1};
    TRY(optfleet_env_run(bench->env, &request, &result, err));
    if (result->outcome == OPTFLEET_PASS) {
        bench_result_sample(row, bench->opened_ns, 1);
    } else {
        bench_result_fail(row, result->message);
    }
    return OPTFLEET_OK;
}

status_t single_init(bench_context_t *bench, err_t *err) {
    for (uint64_t i = 0; i < bench->repeats; i++) {
        TRY(bench_context_with_fleet(bench, false, first_reward, err));
    }
    return OPTFLEET_OK;
}

static status_t time_resets(bench_context_t *bench, err_t *err) {
    cJSON *resets = bench_result_row(bench->result, "reset", bench->cached);
    cJSON *forks = bench_result_row(bench->result, "fork", bench->cached);
    for (uint64_t i = 0; i < bench->repeats; i++) {
        TRY(time_actions(bench, &(optfleet_action_t){.text = OPENINGS[0]}, 1, NULL, err));
        int64_t start_ns = now_ns();
        optfleet_env_t *twin = optfleet_env_fork(bench->env);
        bench_result_sample(forks, start_ns, 1);
        optfleet_env_destroy(&twin);
        start_ns = now_ns();
        TRY(optfleet_env_reset(bench->env, bench->program, NULL, err));
        bench_result_sample(resets, start_ns, 1);
    }
    return OPTFLEET_OK;
}

status_t single_reset(bench_context_t *bench, err_t *err) {
    return both_ways(bench, time_resets, err);
}

static status_t play(bench_context_t *bench, const optfleet_action_t *actions, size_t stride,
                     cJSON *row, err_t *err) {
    TRY(optfleet_env_reset(bench->env, bench->program, NULL, err));
    for (size_t at = 0; at < bench->workload.steps; at += stride) {
        TRY(time_actions(bench, &actions[at], stride, row, err));
    }
    return OPTFLEET_OK;
}

static status_t time_episode(bench_context_t *bench, const optfleet_action_t *actions, err_t *err) {
    TRY(bench->cached ? play(bench, actions, 1, NULL, err) : OPTFLEET_OK);
    TRY(play(bench, actions, 1, bench_result_row(bench->result, "step", bench->cached), err));
    return play(bench, actions, bench->workload.steps,
                bench_result_row(bench->result, "multistep", bench->cached), err);
}

static status_t time_steps(bench_context_t *bench, err_t *err) {
    optfleet_action_t *actions = memory_new(bench->workload.steps, sizeof *actions);
    status_t status = OPTFLEET_OK;
    for (size_t episode = 0; episode < bench->repeats && status == OPTFLEET_OK; episode++) {
        for (size_t step = 0; step < bench->workload.steps; step++) {
            actions[step].index = (int64_t)workload_action(bench->workload, episode, step);
        }
        status = time_episode(bench, actions, err);
    }
    free(actions);
    return status;
}

status_t single_step(bench_context_t *bench, err_t *err) {
    return both_ways(bench, time_steps, err);
}

// The library gives Inst2vec's statements, and looking them up is part of the cost.
static void embed(const optfleet_inst2vec_t *inst2vec, const optfleet_value_t *statements) {
    size_t row_bytes = OPTFLEET_INST2VEC_WIDTH * sizeof(float);
    size_t most = statements->bytes / 2 + 1;
    int64_t *indices = memory_new(most, sizeof *indices);
    size_t count = optfleet_inst2vec_encode(inst2vec, statements, false, indices, most);
    const float *vectors = optfleet_inst2vec_vectors(inst2vec);
    SCOPED_BUFFER matrix = {0};
    for (size_t i = 0; i < count && i < most; i++) {
        buffer_append(&matrix, vectors + indices[i] * OPTFLEET_INST2VEC_WIDTH, row_bytes);
    }
    free(indices);
}

static status_t time_observation(bench_context_t *bench, const char *name,
                                 const optfleet_inst2vec_t *inst2vec, size_t turn, cJSON *row,
                                 err_t *err) {
    optfleet_action_t opening = {.text = OPENINGS[turn % COUNT_OF(OPENINGS)]};
    optfleet_request_t request = {sizeof request, &opening, 1, .skip_observation = true};
    TRY(optfleet_env_reset(bench->env, bench->program, NULL, err));
    TRY(optfleet_env_run(bench->env, &request, NULL, err));
    optfleet_value_t value;
    int64_t start_ns = now_ns();
    TRY(optfleet_env_observe(bench->env, name, &value, err));
    if (strcmp(name, "Runtime") == 0 && value.bytes == 0) {
        return err_set(err, OPTFLEET_FAILED, "the program cannot be run; give it a manifest");
    }
    if (inst2vec) {
        embed(inst2vec, &value);
    }
    if (row) {
        bench_result_sample(row, start_ns, 1);
    }
    return OPTFLEET_OK;
}

static status_t time_space(bench_context_t *bench, const char *name, space_t space, err_t *err) {
    cJSON *row = bench_result_row(bench->result, name, bench->cached);
    optfleet_inst2vec_t *inst2vec = NULL;
    status_t status = OPTFLEET_OK;
    for (size_t turn = 0; turn < bench->repeats && status == OPTFLEET_OK; turn++) {
        if (space == SPACE_INST2VEC && !inst2vec) {
            status = optfleet_inst2vec_open(&inst2vec, err);
        }
        for (int left = bench->cached; left >= 0 && status == OPTFLEET_OK; left--) {
            status = time_observation(bench, name, inst2vec, turn, left ? NULL : row, err);
        }
        if (bench_context_blames_program(status)) {
            bench_result_fail(row, err->message);
            status = OPTFLEET_OK;
        }
    }
    optfleet_inst2vec_destroy(&inst2vec);
    return status;
}

static status_t time_spaces(bench_context_t *bench, err_t *err) {
    for (size_t i = 0; i < bench->spaces.count; i++) {
        space_t space = 0;
        TRY(space_find(slice_of(bench->spaces.words[i]), &space, err));
        if (!bench->cached || !SPACES[space].uncacheable) {
            TRY(time_space(bench, bench->spaces.words[i], space, err));
        }
    }
    return OPTFLEET_OK;
}

status_t single_observations(bench_context_t *bench, err_t *err) {
    return both_ways(bench, time_spaces, err);
}
