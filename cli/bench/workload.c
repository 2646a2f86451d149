#include "cli/bench/workload.h"

#include "cli/fleet/worker.h"
#include "common/base/random.h"
#include "common/wire/encode.h"

size_t workload_action(workload_t workload, size_t env, size_t step) {
    if (workload.script) {
        return workload.script[env * workload.steps + step];
    }
    random_t seeded = {workload.seed};
    random_t random = {random_next(&seeded) + env * workload.steps + step};
    return random_below(&random, optfleet_action_count());
}

static status_t step_all(workload_t workload, optfleet_env_t *const *envs, size_t step,
                         err_t *err) {
    for (size_t i = 0; i < workload.envs; i++) {
        optfleet_action_t action = {(int64_t)workload_action(workload, i, step)};
        optfleet_request_t request = {sizeof request, &action, 1};
        TRY(optfleet_env_send(envs[i], &request, err));
    }
    TRY(optfleet_wait(envs, workload.envs, workload.envs, err));
    for (size_t i = 0; i < workload.envs; i++) {
        const optfleet_result_t *result = NULL;
        TRY(optfleet_env_receive(envs[i], &result, err));
        if (result->outcome != OPTFLEET_PASS) {
            return err_set(err, OPTFLEET_FAILED, "%s failed (%s); try another --seed",
                           optfleet_action_flag(workload_action(workload, i, step)),
                           result->message);
        }
    }
    return OPTFLEET_OK;
}

status_t workload_play(workload_t workload, optfleet_env_t *const *envs,
                       optfleet_program_t *program, err_t *err) {
    for (size_t i = 0; i < workload.envs; i++) {
        TRY(optfleet_env_reset(envs[i], program, NULL, err));
    }
    for (size_t step = 0; step < workload.steps; step++) {
        TRY(step_all(workload, envs, step, err));
    }
    return OPTFLEET_OK;
}

static void encode_episodes(workload_t workload, slice_t bitcode, buffer_t *frame) {
    slice_t *actions = memory_new(workload.steps, sizeof *actions);
    batch_t batch = {0};
    for (size_t i = 0; i < workload.envs; i++) {
        for (size_t step = 0; step < workload.steps; step++) {
            actions[step] = slice_of(optfleet_action_pipeline(workload_action(workload, i, step)));
        }
        batch_add_item(&batch,
                       &(item_t){.actions = {actions, workload.steps}, .base.data = bitcode});
    }
    encode_batched(frame, &(message_t){.type = MESSAGE_REQUEST}, &batch);
    buffer_release(&batch.encoded);
    free(actions);
}

static status_t ask_worker(argv_t *argv, process_run_t *run, int64_t *cpu_ns, err_t *err) {
    TRY(worker_locate(argv, err));
    argv_add(argv, "--floor");
    TRY(process_run(argv, run, err));
    *cpu_ns = strtoll(buffer_slice(&run->output).data, NULL, 10);
    if (run->wait_status != 0 || *cpu_ns <= 0) {
        return err_set(err, OPTFLEET_FAILED, "the bare passes failed: %s",
                       buffer_slice(&run->errors).data);
    }
    return OPTFLEET_OK;
}

status_t workload_floor(workload_t workload, optfleet_env_t *env, int64_t *cpu_ns, err_t *err) {
    optfleet_value_t bitcode;
    TRY(optfleet_env_observe(env, "Bitcode", &bitcode, err));
    SCOPED_BUFFER frame = {0};
    encode_episodes(workload, (slice_t){bitcode.data, bitcode.bytes}, &frame);
    SCOPED_ARGV argv = {0};
    SCOPED_RUN run = {.input = buffer_slice(&frame), .timeout_ms = INT32_MAX};
    return ask_worker(&argv, &run, cpu_ns, err);
}
