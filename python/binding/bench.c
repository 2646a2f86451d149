// The loop in plain C that `python -m optfleet.bench` measures the package against.
#include "python/binding/exports.h"

#include "python/binding/env.h"
#include "python/binding/program.h"

typedef struct {
    optfleet_env_t **envs;
    size_t count;
    optfleet_program_t *program;
    char *observations;
    size_t capacity;
    double reward;
} loop_t;

// Like any trainer, it copies each observation out of the message.
static status_t receive_all(loop_t *loop, err_t *err) {
    TRY(optfleet_wait(loop->envs, loop->count, loop->count, err));
    for (size_t i = 0; i < loop->count; i++) {
        const optfleet_result_t *result = NULL;
        TRY(optfleet_env_receive(loop->envs[i], &result, err));
        size_t bytes = result->observation.bytes;
        loop->observations =
            memory_grow(loop->observations, &loop->capacity, loop->count * bytes + 1, 1);
        if (bytes > 0) {
            memcpy(loop->observations + i * bytes, result->observation.data, bytes);
        }
        loop->reward += result->reward;
    }
    return OPTFLEET_OK;
}

static status_t play(loop_t *loop, const int64_t *actions, size_t steps, err_t *err) {
    for (size_t i = 0; i < loop->count; i++) {
        TRY(optfleet_env_send_reset(loop->envs[i], loop->program, err));
    }
    TRY(receive_all(loop, err));
    for (size_t step = 0; step < steps; step++) {
        for (size_t i = 0; i < loop->count; i++) {
            optfleet_request_t request = {.size = sizeof request,
                                          .actions = &(optfleet_action_t){*actions++},
                                          .action_count = 1};
            TRY(optfleet_env_send(loop->envs[i], &request, err));
        }
        TRY(receive_all(loop, err));
    }
    return OPTFLEET_OK;
}

static PyObject *play_in_c(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *envs = NULL;
    program_t *program = NULL;
    const char *actions = NULL;
    Py_ssize_t bytes = 0;
    if (!PyArg_ParseTuple(arguments, "O!O!y#", &PyTuple_Type, &envs, &PROGRAM_TYPE, &program,
                          &actions, &bytes)) {
        return NULL;
    }
    loop_t loop = {.count = (size_t)PyTuple_GET_SIZE(envs), .program = program->program};
    loop.envs = memory_new(loop.count + 1, sizeof(optfleet_env_t *));
    bool fits = loop.count > 0;
    for (size_t i = 0; fits && i < loop.count; i++) {
        env_t *env = (env_t *)PyTuple_GET_ITEM(envs, i);
        fits = Py_IS_TYPE(env, &ENV_TYPE) && env->fleet == program->fleet && !env->claimed;
        loop.envs[i] = fits ? env->env : NULL;
    }
    err_t err;
    status_t status = fits ? fleet_enter(program->fleet, &err)
                           : err_set(&err, OPTFLEET_BAD_ARGUMENT, "give idle environments");
    if (status == OPTFLEET_OK) {
        interrupt_t interrupt = program->fleet->session->interrupt;
        program->fleet->session->interrupt = (interrupt_t){0};
        program->fleet->session->wake_fd = -1;
        size_t steps = (size_t)bytes / sizeof(int64_t) / loop.count;
        status = play(&loop, (const void *)actions, steps, &err);
        program->fleet->session->wake_fd = program->fleet->lock.wake_fd;
        program->fleet->session->interrupt = interrupt;
        fleet_leave(program->fleet);
    }
    free(loop.observations);
    free((void *)loop.envs);
    return status == OPTFLEET_OK ? PyFloat_FromDouble(loop.reward) : errors_raise(&err);
}

PyMethodDef BENCH_FUNCTIONS[] = {{"play_in_c", play_in_c, METH_VARARGS}, {0}};
