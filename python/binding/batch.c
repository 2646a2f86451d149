// The functions of _core that work on a list of environments, taking the lock once.
#include "python/binding/exports.h"

#include "client/env/step.h"
#include "python/binding/env.h"
#include "python/binding/values.h"

// Environments of one fleet, claimed for a call.
typedef struct {
    PyObject *tuple;
    env_t **envs;
    size_t count;
    size_t least;
} group_t;

static void release(group_t *group) {
    for (size_t i = 0; i < group->count; i++) {
        group->envs[i]->claimed = false;
    }
    Py_XDECREF(group->tuple);
}

static status_t claim(group_t *group, err_t *err) {
    size_t count = (size_t)PyTuple_GET_SIZE(group->tuple);
    group->envs = (env_t **)PySequence_Fast_ITEMS(group->tuple);
    for (; group->count < count; group->count++) {
        env_t *env = group->envs[group->count];
        if (!Py_IS_TYPE(env, &ENV_TYPE) || env->fleet != group->envs[0]->fleet) {
            return err_set(err, OPTFLEET_BAD_ARGUMENT, "the environments must share a fleet");
        }
        TRY(env_claim(env, err));
    }
    return count ? fleet_enter(group->envs[0]->fleet, err)
                 : err_set(err, OPTFLEET_BAD_ARGUMENT, "name at least one environment");
}

// Claims them and takes the lock, or else raises.
static bool enter(group_t *group, PyObject *envs) {
    err_t err;
    group->tuple = PySequence_Tuple(envs);
    if (group->tuple && claim(group, &err) == OPTFLEET_OK) {
        return true;
    }
    release(group);
    errors_raise(&err);
    return false;
}

static status_t send_all(const group_t *group, const int64_t *actions, const char *own_reward,
                         err_t *err) {
    TRY(fleet_wait_for_log_room(group->envs[0]->fleet, err));
    for (size_t i = 0; i < group->count; i++) {
        optfleet_request_t request = {.size = sizeof request,
                                      .actions = &(optfleet_action_t){actions[i]},
                                      .action_count = 1,
                                      .own_reward = own_reward};
        status_t status = optfleet_env_send(group->envs[i]->env, &request, err);
        if (status != OPTFLEET_OK) {
            while (i-- > 0) {
                optfleet_env_cancel(group->envs[i]->env);
            }
            return status;
        }
    }
    return OPTFLEET_OK;
}

static PyObject *send_steps(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *envs = NULL;
    Py_buffer actions;
    const char *own_reward = NULL;
    group_t group = {0};
    if (!PyArg_ParseTuple(arguments, "Oy*z", &envs, &actions, &own_reward)) {
        return NULL;
    }
    PyObject *answer = NULL;
    if (enter(&group, envs)) {
        err_t err;
        status_t status = (size_t)actions.len == group.count * sizeof(int64_t)
                              ? send_all(&group, actions.buf, own_reward, &err)
                              : err_set(&err, OPTFLEET_BAD_ACTION, "give one action for each");
        fleet_leave(group.envs[0]->fleet);
        release(&group);
        answer = errors_result(status, &err);
    }
    PyBuffer_Release(&actions);
    return answer;
}

static bool enough_have_arrived(void *context) {
    const group_t *group = context;
    size_t arrived = 0;
    for (size_t i = 0; arrived < group->least && arrived + group->count - i >= group->least; i++) {
        arrived += optfleet_env_arrival(group->envs[i]->env) != 0;
    }
    return arrived >= group->least;
}

static status_t await(group_t *group, err_t *err) {
    size_t busy = 0;
    for (size_t i = 0; i < group->count; i++) {
        busy += optfleet_env_is_busy(group->envs[i]->env);
    }
    if (busy < group->least) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "cannot wait for %zu results of %zu requests; send first", group->least,
                       busy);
    }
    return fleet_wait(group->envs[0]->fleet, (wait_t){enough_have_arrived, group}, err);
}

static PyObject *wait_for(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *envs = NULL;
    group_t group = {0};
    void *data = NULL;
    if (!PyArg_ParseTuple(arguments, "O!n", &PyList_Type, &envs, &group.least)) {
        return NULL;
    }
    size_t count = (size_t)PyList_GET_SIZE(envs);
    PyObject *arrivals = values_array(ELEMENT_INT64, count, 0, &data);
    if (!arrivals || !enter(&group, envs)) {
        Py_XDECREF(arrivals);
        return NULL;
    }
    err_t err;
    status_t status = await(&group, &err);
    for (size_t i = 0; i < count && i < group.count; i++) {
        const optfleet_env_t *env = group.envs[i]->env;
        int64_t arrival = (int64_t)optfleet_env_arrival(env);
        bool fails = arrival && step_check(env, NULL) != OPTFLEET_OK;
        ((int64_t *)data)[i] = fails ? -arrival : arrival;
    }
    fleet_leave(group.envs[0]->fleet);
    release(&group);
    if (status != OPTFLEET_OK) {
        Py_DECREF(arrivals);
        return errors_raise(&err);
    }
    return arrivals;
}

typedef enum { REWARD, TERMINATED, TRUNCATED, NO_EFFECT, OUTCOME, MESSAGE, STATE_ID } column_t;

static const element_t COLUMNS[] = {
    [REWARD] = ELEMENT_FLOAT64,  [TERMINATED] = ELEMENT_BOOL, [TRUNCATED] = ELEMENT_BOOL,
    [NO_EFFECT] = ELEMENT_BOOL,  [OUTCOME] = ELEMENT_OBJECT,  [MESSAGE] = ELEMENT_OBJECT,
    [STATE_ID] = ELEMENT_OBJECT,
};

static void set_object(void *column, size_t row, PyObject *object) {
    Py_XSETREF(((PyObject **)column)[row], object);
}

static PyObject *tabulate(const group_t *group, const optfleet_result_t *const *results) {
    void *data[COUNT_OF(COLUMNS)] = {0};
    PyObject *table = PyList_New(0);
    if (table) {
        values_append(&table, values_observations(results, group->count));
    }
    for (size_t i = 0; table && i < COUNT_OF(COLUMNS); i++) {
        values_append(&table, values_array(COLUMNS[i], group->count, 0, &data[i]));
    }
    for (size_t i = 0; table && i < group->count; i++) {
        ((double *)data[REWARD])[i] = results[i]->reward;
        ((bool *)data[TERMINATED])[i] = results[i]->terminated;
        ((bool *)data[TRUNCATED])[i] = results[i]->truncated;
        ((bool *)data[NO_EFFECT])[i] = results[i]->had_no_effect;
        set_object(data[OUTCOME], i, values_outcome(results[i]->outcome));
        set_object(data[MESSAGE], i, values_text(results[i]->message));
        set_object(data[STATE_ID], i, values_state_id(group->envs[i]->env));
    }
    if (PyErr_Occurred()) {
        Py_CLEAR(table);
    }
    return table;
}

static PyObject *receive_all(PyObject *Py_UNUSED(module), PyObject *envs) {
    group_t group = {0};
    if (!enter(&group, envs)) {
        return NULL;
    }
    err_t err;
    const optfleet_result_t **results = memory_new(group.count, sizeof(optfleet_result_t *));
    group.least = group.count;
    status_t status = await(&group, &err);
    for (size_t i = 0; i < group.count && status == OPTFLEET_OK; i++) {
        status = optfleet_env_receive(group.envs[i]->env, &results[i], &err);
    }
    fleet_leave(group.envs[0]->fleet);
    PyObject *table = status == OPTFLEET_OK ? tabulate(&group, results) : errors_raise(&err);
    free((void *)results);
    release(&group);
    return table;
}

// With `idle_in`, only the steps that left that state as it was.
static void count_steps(const history_t *steps, const digest_t *idle_in, int64_t *counts,
                        size_t width) {
    for (const history_t *at = steps; at; at = at->before) {
        if ((uint64_t)at->action->index < width) {
            counts[at->action->index] +=
                !idle_in || (at->had_no_effect && digest_equal(&at->step.state, idle_in));
        }
    }
}

static PyObject *count_actions(PyObject *Py_UNUSED(module), PyObject *arguments) {
    PyObject *envs = NULL;
    size_t width = 0;
    int only_idle = 0;
    if (!PyArg_ParseTuple(arguments, "O!np", &PyList_Type, &envs, &width, &only_idle)) {
        return NULL;
    }
    void *data = NULL;
    size_t count = (size_t)PyList_GET_SIZE(envs);
    PyObject *counts = values_array(ELEMENT_INT64, count, width, &data);
    for (size_t i = 0; counts && i < count; i++) {
        const env_t *env = (env_t *)PyList_GetItem(envs, (Py_ssize_t)i);
        int64_t *row = memset((int64_t *)data + i * width, 0, width * sizeof(int64_t));
        if (env && Py_IS_TYPE(env, &ENV_TYPE)) {
            digest_t present = env->env->program ? env_current(env->env).state : (digest_t){0};
            count_steps(env->env->history, only_idle ? &present : NULL, row, width);
            count_steps(env->env->failures, only_idle ? &present : NULL, row, width);
        } else {
            PyErr_SetString(PyExc_TypeError, "expected a list of environments");
            Py_CLEAR(counts);
        }
    }
    return counts;
}

PyMethodDef BATCH_FUNCTIONS[] = {
    {"send_steps", send_steps, METH_VARARGS},
    {"wait", wait_for, METH_VARARGS},
    {"receive_all", receive_all, METH_O},
    {"count_actions", count_actions, METH_VARARGS},
    {0},
};
