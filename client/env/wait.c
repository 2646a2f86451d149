// The calls that wait for an environment's answer. step.c sends the request and applies the answer.
#include "client/env/step.h"

bool optfleet_env_is_busy(const optfleet_env_t *env) {
    return env->exchange.busy;
}

void optfleet_env_cancel(optfleet_env_t *env) {
    exchange_end(&env->exchange);
}

typedef struct {
    optfleet_env_t *const *envs;
    size_t count;
    size_t least;
} arrivals_wanted_t;

static bool has_arrivals_wanted(void *opaque) {
    const arrivals_wanted_t *arrivals_wanted = opaque;
    size_t arrived = 0;
    for (size_t i = 0; i < arrivals_wanted->count && arrived < arrivals_wanted->least; i++) {
        arrived += optfleet_env_arrival(arrivals_wanted->envs[i]) != 0;
    }
    return arrived >= arrivals_wanted->least;
}

status_t optfleet_wait(optfleet_env_t *const *envs, size_t count, size_t least, err_t *error) {
    size_t busy = 0;
    for (size_t i = 0; i < count; i++) {
        if (envs[i]->fleet != envs[0]->fleet) {
            return err_set(error, OPTFLEET_BAD_ARGUMENT, "the environments must share a fleet");
        }
        busy += envs[i]->exchange.busy;
    }
    if (busy < least) {
        return err_set(error, OPTFLEET_BAD_ARGUMENT,
                       "cannot wait for %zu results of %zu requests; send first", least, busy);
    }
    arrivals_wanted_t arrivals_wanted = {envs, count, least};
    return count ? session_wait(envs[0]->fleet, (wait_t){has_arrivals_wanted, &arrivals_wanted},
                                error)
                 : OPTFLEET_OK;
}

status_t optfleet_env_receive(optfleet_env_t *env, const optfleet_result_t **result, err_t *error) {
    if (!optfleet_env_arrival(env)) {
        TRY(optfleet_wait(&env, 1, 1, error));
    }
    status_t status = step_apply(env, error);
    exchange_end(&env->exchange);
    if (result) {
        *result = status == OPTFLEET_OK ? &env->exchange.result : NULL;
    }
    return status;
}

static status_t receive_or_cancel(optfleet_env_t *env, const optfleet_result_t **result,
                                  err_t *err) {
    status_t status = optfleet_env_receive(env, result, err);
    optfleet_env_cancel(env);
    return status;
}

status_t optfleet_env_reset(optfleet_env_t *env, optfleet_program_t *program,
                            const optfleet_result_t **result, err_t *error) {
    TRY(optfleet_env_send_reset(env, program, error));
    return receive_or_cancel(env, result, error);
}

status_t optfleet_env_run(optfleet_env_t *env, const optfleet_request_t *request,
                          const optfleet_result_t **result, err_t *error) {
    TRY(optfleet_env_send(env, request, error));
    return receive_or_cancel(env, result, error);
}

status_t optfleet_env_step(optfleet_env_t *env, int64_t action, const optfleet_result_t **result,
                           err_t *error) {
    optfleet_request_t request = {
        .size = sizeof request, .actions = &(optfleet_action_t){action}, .action_count = 1};
    return optfleet_env_run(env, &request, result, error);
}

status_t optfleet_env_observe(optfleet_env_t *env, const char *space, optfleet_value_t *value,
                              err_t *error) {
    optfleet_request_t request = {
        .size = sizeof request, .observe = &space, .observe_count = 1, .skip_observation = true};
    TRY(optfleet_env_run(env, &request, NULL, error));
    *value = env->exchange.values[0];
    return OPTFLEET_OK;
}
