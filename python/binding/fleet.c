#include "python/binding/fleet.h"

#include "client/env/episode_log.h"

#include "common/os/file.h"
#include "python/binding/values.h"

#include <unistd.h>

static void run_deferred_frees(fleet_t *fleet) {
    while (fleet->deferred.count > 0) {
        deferred_free_t *deferred = &fleet->deferred.at[--fleet->deferred.count];
        optfleet_env_destroy(&deferred->env);
        optfleet_program_destroy(&deferred->program);
    }
}

// In a forked child, a thread that is gone may have been halfway through anything.
static bool is_inherited(const fleet_t *fleet) {
    return fleet->session->pid != getpid();
}

status_t fleet_enter(fleet_t *fleet, err_t *err) {
    if (is_inherited(fleet)) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "this environment was made before os.fork(); make another in the child, or "
                       "copy it with pickle");
    }
    if (!fleet_lock_try(&fleet->lock)) {
        PyThreadState *thread = PyEval_SaveThread();
        fleet_lock_enter(&fleet->lock);
        PyEval_RestoreThread(thread);
    }
    if (!fleet->session->open) {
        fleet_leave(fleet);
        return session_check(fleet->session, err);
    }
    return OPTFLEET_OK;
}

void fleet_leave(fleet_t *fleet) {
    run_deferred_frees(fleet);
    fleet_lock_wake_waiters(&fleet->lock, NULL);
    fleet_lock_leave(&fleet->lock);
}

void fleet_discard(fleet_t *fleet, deferred_free_t deferred) {
    if (is_inherited(fleet)) {
        return;
    }
    fleet->deferred.at = memory_grow(fleet->deferred.at, &fleet->deferred_capacity,
                                     fleet->deferred.count + 1, sizeof deferred);
    fleet->deferred.at[fleet->deferred.count++] = deferred;
    if (fleet_lock_try(&fleet->lock)) {
        fleet_leave(fleet);
    }
}

// Handlers run outside the lock, so that one may take a checkpoint or close the fleet.
static bool on_tick(void *context) {
    fleet_t *fleet = context;
    waiter_t *own = fleet->waiter;
    if (!own) {
        return errors_check_signals(NULL); // still opening, so no other thread knows of it
    }
    fleet_lock_yield(&fleet->lock, own);
    bool raised = errors_check_signals(NULL);
    fleet_lock_enter(&fleet->lock);
    fleet->waiter = own;
    return raised || !fleet->session->open;
}

static PyThreadState *begin_wait(fleet_t *fleet, waiter_t *waiter) {
    list_append(&fleet->lock.waiters, &waiter->node);
    fleet->waiter = waiter;
    return PyEval_SaveThread();
}

static status_t end_wait(fleet_t *fleet, PyThreadState *thread, status_t status, err_t *err) {
    list_remove(&fleet->waiter->node);
    PyEval_RestoreThread(thread);
    return fleet->session->open ? status : session_check(fleet->session, err);
}

static bool holder_is_done(void *context) {
    fleet_t *fleet = context;
    fleet_lock_wake_waiters(&fleet->lock, fleet->waiter);
    return fleet->waiter->is_over(fleet->waiter->context);
}

status_t fleet_wait(fleet_t *fleet, wait_t wait, err_t *err) {
    if (wait.is_over(wait.context)) {
        return OPTFLEET_OK;
    }
    waiter_t waiter = {.is_over = wait.is_over, .context = wait.context};
    wait.is_over = holder_is_done;
    wait.context = fleet;
    PyThreadState *thread = begin_wait(fleet, &waiter);
    return end_wait(fleet, thread, session_wait(fleet->session, wait, err), err);
}

status_t fleet_wait_for_log_room(fleet_t *fleet, err_t *err) {
    return fleet_wait(fleet, (wait_t){session_log_has_room, fleet->session, .for_log = true}, err);
}

static void stop(fleet_t *fleet) {
    optfleet_t *reference = session_retain(fleet->session);
    PyThreadState *thread = PyEval_SaveThread();
    optfleet_abandon(&reference);
    fleet_lock_close_descriptor(&fleet->lock);
    PyEval_RestoreThread(thread);
}

static void fleet_dealloc(fleet_t *fleet) {
    if (fleet->session && !is_inherited(fleet)) {
        run_deferred_frees(fleet);
        optfleet_abandon(&fleet->session);
    }
    file_close(fleet->lock.wake_fd);
    free(fleet->deferred.at);
    PyObject_Free(fleet);
}

static PyObject *fleet_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    static char *names[] = {"endpoint",           "workers",    "log",
                            "cache_mb",           "no_cache",   "cpu",
                            "step_timeout_ms",    "memory_mb",  "connect_timeout_ms",
                            "patience_ms",        "keys",       "record",
                            "commit_interval_ms", "batch_rows", "cache_dir",
                            "cache_dir_mb",       NULL};
    optfleet_options_t options = {.size = sizeof options, .interrupt = on_tick};
    int no_cache = 0;
    if (!PyArg_ParseTupleAndKeywords(
            arguments, keywords, "|$zKyKpzKKKKzzKKyK", names, &options.endpoint, &options.workers,
            &options.log, &options.cache_mb, &no_cache, &options.cpu, &options.step_timeout_ms,
            &options.memory_mb, &options.connect_timeout_ms, &options.patience_ms, &options.keys,
            &options.record, &options.commit_interval_ms, &options.batch_rows, &options.cache_dir,
            &options.cache_dir_mb)) {
        return NULL;
    }
    fleet_t *fleet = (fleet_t *)type->tp_alloc(type, 0);
    if (!fleet || !fleet_lock_init(&fleet->lock)) {
        PyErr_SetFromErrno(PyExc_OSError);
        Py_XDECREF(fleet);
        return NULL;
    }
    options.no_cache = no_cache;
    options.log = options.log && *options.log ? options.log : NULL;
    options.cache_dir = options.cache_dir && *options.cache_dir ? options.cache_dir : NULL;
    options.interrupt_context = fleet;
    err_t err;
    PyThreadState *thread = PyEval_SaveThread();
    status_t status = optfleet_open(&options, &fleet->session, &err);
    PyEval_RestoreThread(thread);
    if (status != OPTFLEET_OK) {
        Py_DECREF(fleet);
        return errors_raise(&err);
    }
    fleet->session->wake_fd = fleet->lock.wake_fd;
    return &fleet->base;
}

// Rows that other threads add meanwhile are not waited for: there may be no end to them.
static status_t flush(fleet_t *fleet, err_t *err) {
    log_mark_t goal = session_mark_log(fleet->session);
    return fleet_wait(fleet, (wait_t){session_has_saved, &goal, .for_log = true}, err);
}

static status_t poll_once(fleet_t *fleet, err_t *err) {
    return optfleet_poll(fleet->session, err);
}

static status_t abandon(fleet_t *fleet, err_t *err) {
    (void)err;
    stop(fleet);
    return OPTFLEET_OK;
}

static status_t flush_and_close(fleet_t *fleet, err_t *err) {
    episode_log_settle_all(fleet->session);
    while (!session_is_flushed(fleet->session)) {
        TRY(flush(fleet, err));
    }
    return abandon(fleet, err);
}

static PyObject *inside(fleet_t *fleet, status_t (*work)(fleet_t *, err_t *)) {
    err_t err;
    status_t status = fleet_enter(fleet, &err);
    if (status == OPTFLEET_OK) {
        status = work(fleet, &err);
        fleet_leave(fleet);
    }
    return errors_result(status, &err);
}

static PyObject *fleet_flush(fleet_t *fleet, PyObject *Py_UNUSED(nothing)) {
    return inside(fleet, flush);
}

static PyObject *fleet_poll(fleet_t *fleet, PyObject *Py_UNUSED(nothing)) {
    return inside(fleet, poll_once);
}

static PyObject *fleet_close(fleet_t *fleet, PyObject *Py_UNUSED(nothing)) {
    return inside(fleet, flush_and_close);
}

static PyObject *fleet_abandon(fleet_t *fleet, PyObject *Py_UNUSED(nothing)) {
    return inside(fleet, abandon);
}

static PyObject *fleet_report(fleet_t *fleet, PyObject *Py_UNUSED(nothing)) {
    err_t err;
    if (fleet_enter(fleet, &err) != OPTFLEET_OK) {
        return errors_raise(&err);
    }
    SCOPED_TEXT json = NULL;
    status_t status = OPTFLEET_OK;
    while (status == OPTFLEET_OK && !json) { // another thread may have taken the answer
        waiter_t waiter = {.is_over = session_has_report, .context = fleet->session};
        PyThreadState *thread = begin_wait(fleet, &waiter);
        status = end_wait(fleet, thread, optfleet_report(fleet->session, &json, &err), &err);
    }
    fleet_leave(fleet);
    PyObject *report = status == OPTFLEET_OK ? values_text(json) : errors_raise(&err);
    return report;
}

static PyObject *fleet_llvm_major(fleet_t *fleet, void *Py_UNUSED(closure)) {
    err_t err;
    if (fleet_enter(fleet, &err) != OPTFLEET_OK) {
        return errors_raise(&err);
    }
    unsigned major = optfleet_llvm_major(fleet->session);
    fleet_leave(fleet);
    return PyLong_FromUnsignedLong(major);
}

static PyObject *fleet_endpoint(fleet_t *fleet, void *Py_UNUSED(closure)) {
    return values_text(optfleet_endpoint(fleet->session));
}

static PyObject *fleet_is_open(fleet_t *fleet, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(!is_inherited(fleet) && fleet->session->open);
}

PyTypeObject FLEET_TYPE = {
    PyVarObject_HEAD_INIT(NULL, 0).tp_name = "optfleet._core.Fleet",
    .tp_basicsize = sizeof(fleet_t),
    .tp_new = fleet_new,
    .tp_dealloc = (destructor)fleet_dealloc,
    .tp_methods =
        (PyMethodDef[]){
            {"flush", METHOD(fleet_flush), METH_NOARGS},
            {"poll", METHOD(fleet_poll), METH_NOARGS},
            {"close", METHOD(fleet_close), METH_NOARGS},
            {"abandon", METHOD(fleet_abandon), METH_NOARGS},
            {"report", METHOD(fleet_report), METH_NOARGS},
            {0},
        },
    .tp_getset =
        (PyGetSetDef[]){
            {"llvm_major", (getter)fleet_llvm_major},
            {"endpoint", (getter)fleet_endpoint},
            {"is_open", (getter)fleet_is_open},
            {0},
        },
};
