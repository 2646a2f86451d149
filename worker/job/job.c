#include "worker/job/job.h"

#include "common/base/list.h"
#include "common/os/build_id.h"
#include "common/os/clock.h"
#include "common/os/signals.h"
#include "common/wire/link.h"
#include "worker/generate/generate.h"
#include "worker/job/task.h"
#include "worker/step/workspace.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum {
    DEFAULT_TIMEOUT_MS = 30000,
    INSTRUCTIONS_PER_EXTRA_MS = 2,
    STAND_IN_INTERVAL_MS = 10,
    // Each message wakes six threads on its way to the client, so results wait for company.
    RESULT_DELAY_MS = 8,
    IDLE_WAIT_MS = 100,
    FETCH_PATIENCE_MS = 500,
    DRAIN_QUIET_MS = 500, // a draining job stays until its states have not been asked for this long
};

typedef struct {
    node_t node;
    packet_t *packet;
    const item_t *item;
} queued_t;

typedef struct {
    const job_options_t *options;
    slot_t *slot;
    cores_t *cores;
    pthread_mutex_t lock; // over everything below
    link_t *link;
    task_tools_t tools;
    list_t queue; // the broker sends a bounded number at a time
    const item_t *running;
    bool cancelled;
    ARRAY_OF(digest_t) fetches; // that are not yet answered
    size_t fetch_capacity;
    int64_t fetches_since_ms;
    batch_t results;
    int64_t results_since_ms;
    bool draining;
    int64_t wanted_ms; // of the last fetch or result
    bool done;
    err_t refusal;
} job_t;

static void drop_queued(queued_t *queued) {
    packet_release(&queued->packet);
    free(queued);
}

static void drop_each(list_t *list) {
    for (node_t *node = list_pop(list); node; node = list_pop(list)) {
        drop_queued(LIST_OWNER(node, queued_t, node));
    }
}

static void drop_all(job_t *job) {
    drop_each(&job->queue);
    batch_clear(&job->results);
    job->fetches.count = 0;
    job->cancelled = true;
}

static void cancel(job_t *job, uint64_t id) {
    job->cancelled = job->cancelled || (job->running && job->running->id == id);
    list_t unwanted = {0};
    LIST_EACH (node, &job->queue) {
        if (LIST_OWNER(node, queued_t, node)->item->id == id) {
            list_append(&unwanted, node);
        }
    }
    drop_each(&unwanted);
}

static void answer_fetch(job_t *job, const digest_t *id, slice_t bitcode) {
    blob_t blob = {*id, .data = bitcode.size <= WIRE_MAX_PAYLOAD_BYTES ? bitcode : (slice_t){0}};
    link_send(job->link, &(message_t){.type = MESSAGE_BLOB, .blob = blob});
    job->wanted_ms = clock_now_ms();
}

// To write a state's bitcode takes the workspace, so only the thread that takes steps can, between
// two of them. If that is too long in coming, the state counts as not held.
static void answer_fetches(job_t *job, bool has_workspace) {
    bool is_late = clock_now_ms() - job->fetches_since_ms >= FETCH_PATIENCE_MS;
    size_t kept = 0;
    for (size_t i = 0; i < job->fetches.count; i++) {
        const digest_t *id = &job->fetches.at[i];
        state_t *state = store_find(job->tools.store, id);
        if (state && has_workspace && workspace_has(state)) {
            step_save(job->tools.engine, state, &(err_t){0});
        }
        if (state && !state->bitcode && !has_workspace && !is_late) {
            job->fetches.at[kept++] = *id;
        } else {
            answer_fetch(job, id, state ? state_bitcode(state) : (slice_t){0});
        }
    }
    job->fetches.count = kept;
}

static void add_fetch(job_t *job, const digest_t *id) {
    job->fetches_since_ms = job->fetches.count ? job->fetches_since_ms : clock_now_ms();
    job->fetches.at =
        memory_grow(job->fetches.at, &job->fetch_capacity, job->fetches.count + 1, sizeof *id);
    job->fetches.at[job->fetches.count++] = *id;
}

static void handle(job_t *job, packet_t *packet) {
    const message_t *message = &packet->message;
    switch (message->type) {
    case MESSAGE_WELCOME:
        drop_all(job);
        job->tools.reuse = message->reuse;
        break;
    case MESSAGE_REFUSED:
        err_format(&job->refusal, OPTFLEET_REFUSED, "the broker refused this worker: %.*s",
                   SLICE_ARGS(message->message));
        job->done = true;
        break;
    case MESSAGE_REQUEST:
        for (size_t i = 0; i < message->items.count; i++) {
            queued_t *queued = memory_new(1, sizeof *queued);
            *queued = (queued_t){.packet = packet_retain(packet), .item = &message->items.at[i]};
            list_append(&job->queue, &queued->node);
        }
        break;
    case MESSAGE_CANCEL:
        for (size_t i = 0; i < message->ids.count; i++) {
            cancel(job, message->ids.at[i]);
        }
        break;
    case MESSAGE_FETCH:
        add_fetch(job, &message->blob.id);
        break;
    default:
        break;
    }
}

static bool is_drained(const job_t *job) {
    return job->draining && job->queue.count == 0 &&
           (!link_is_joined(job->link) || clock_now_ms() - job->wanted_ms >= DRAIN_QUIET_MS);
}

static void serve_link(job_t *job, bool idle) {
    if (!job->draining && signals_stop_count() > 0) {
        job->draining = true;
        job->wanted_ms = clock_now_ms();
        link_send_batch(job->link, MESSAGE_REPLY, &job->results);
        link_drain(job->link);
    }
    if (idle || batch_is_full(&job->results) ||
        clock_now_ms() - job->results_since_ms >= RESULT_DELAY_MS) {
        link_send_batch(job->link, MESSAGE_REPLY, &job->results);
    }
    link_set_progress(job->link, job->slot->stage, job->slot->limit_ms);
    for (packet_t *packet = link_receive(job->link, idle ? IDLE_WAIT_MS : 0, -1); packet;
         packet = link_receive(job->link, 0, -1)) {
        handle(job, packet);
        packet_release(&packet);
    }
}

static void *stand_in(void *opaque) {
    job_t *job = opaque;
    for (bool done = false; !done;) {
        clock_sleep_ms(STAND_IN_INTERVAL_MS);
        pthread_mutex_lock(&job->lock);
        done = job->done;
        if (!done) {
            serve_link(job, false);
            answer_fetches(job, false);
        }
        pthread_mutex_unlock(&job->lock);
    }
    return NULL;
}

static bool pulse(void *opaque) {
    job_t *job = opaque;
    job->slot->stage++;
    pthread_mutex_lock(&job->lock);
    bool cancelled = job->cancelled;
    pthread_mutex_unlock(&job->lock);
    return cancelled;
}

// A stage cannot be left before it has begun, so even a cancelled one waits for its core.
static bool keep_waiting(void *opaque) {
    pulse(opaque);
    return false;
}

static void enter_llvm(void *opaque, const stage_t *stage) {
    job_t *job = opaque;
    slot_t *slot = job->slot;
    const item_t *item = job->running;
    uint64_t fallback_ms = DEFAULT_TIMEOUT_MS + stage->instructions / INSTRUCTIONS_PER_EXTRA_MS;
    uint64_t limit_ms = item->timeout_ms ? item->timeout_ms : job->options->timeout_ms;
    // A tight limit is meant for the steps; a program must still load and a state be observed.
    if (limit_ms == 0 || (stage->phase != PHASE_PASS && limit_ms < fallback_ms)) {
        limit_ms = fallback_ms;
    }
    slot->stage++;
    slot->item_id = item->id;
    slot->phase = stage->phase;
    slot->index = stage->index;
    slot->state = stage->state;
    slot->limit_mb = item->memory_mb ? item->memory_mb : job->options->memory_mb;
    slot->limit_ms = limit_ms;
    pthread_mutex_unlock(&job->lock);
    cores_share(job->cores, clock_now_ms(), (interrupt_t){keep_waiting, job});
}

static bool leave_llvm(void *opaque) {
    job_t *job = opaque;
    job->slot->limit_ms = 0;
    job->slot->stage++;
    job->slot->phase = PHASE_IDLE;
    pthread_mutex_lock(&job->lock);
    return !job->cancelled;
}

static bool is_start_of_any(const list_t *queue, const digest_t *state) {
    LIST_EACH (node, queue) {
        if (digest_equal(&LIST_OWNER(node, queued_t, node)->item->state, state)) {
            return true;
        }
    }
    return false;
}

static void run_next(job_t *job) {
    queued_t *queued = LIST_OWNER(list_pop(&job->queue), queued_t, node);
    job->running = queued->item;
    job->cancelled = false;
    job->tools.shared_start = is_start_of_any(&job->queue, &queued->item->state);
    arena_t arena = {0};
    result_t result;
    if (task_run(&job->tools, queued->item, &arena, &result)) {
        if (job->results.count == 0) {
            job->wanted_ms = job->results_since_ms = clock_now_ms();
        }
        batch_add_result(&job->results, &result);
    }
    job->running = NULL;
    arena_release(&arena);
    drop_queued(queued);
}

static status_t start_stand_in(job_t *job, pthread_t *thread, err_t *err) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, NULL, stand_in, job);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code ? err_set(err, OPTFLEET_SYSTEM, "cannot start a thread: %s", strerror(code))
                : OPTFLEET_OK;
}

static status_t serve(job_t *job, err_t *err) {
    pthread_t thread;
    TRY(start_stand_in(job, &thread, err));
    pthread_mutex_lock(&job->lock);
    while (!job->done && !is_drained(job)) {
        if (job->queue.count == 0) {
            cores_release(job->cores, clock_now_ms());
        }
        serve_link(job, job->queue.count == 0 && job->fetches.count == 0);
        answer_fetches(job, true);
        if (job->queue.count > 0) {
            run_next(job);
        }
    }
    link_send_batch(job->link, MESSAGE_REPLY, &job->results);
    job->done = true;
    pthread_mutex_unlock(&job->lock);
    pthread_join(thread, NULL);
    *err = job->refusal;
    return err->status;
}

status_t job_serve(const job_options_t *options, engine_t *engine, slot_t *slot,
                   const death_t *death, err_t *err) {
    job_t job = {.options = options, .slot = slot, .lock = PTHREAD_MUTEX_INITIALIZER};
    link_options_t link_options = {
        .endpoint = options->endpoint,
        .role = ROLE_WORKER,
        .name = options->name,
        .fingerprint = engine_fingerprint(engine),
        .build = build_id_of_process(),
        .generators = generate_tools_id(),
        .supervisor_pid = (uint64_t)getppid(),
        .death = death,
        .keys = options->keys,
        .timing_only = options->timing_only,
    };
    TRY(link_open(&link_options, &job.link, err));
    job.tools = (task_tools_t){
        .engine = engine,
        .store = store_new(options->store_mb * MIB, options->spare_store_mb * MIB),
        .enter = enter_llvm,
        .leave = leave_llvm,
        .context = &job,
        .observer = observer_new(engine),
        .pulse = pulse,
        .memory_mb = options->memory_mb,
    };
    engine_set_pulse(engine, pulse, &job);
    job.cores = cores_open(getenv("OPTFLEET_CORES_FILE"));
    job.tools.runner = runner_new(observer_codegen(job.tools.observer), job.cores,
                                  options->store_mb * MIB, options->allow_unconfined);
    status_t status = serve(&job, err);
    engine_set_pulse(engine, NULL, NULL);
    drop_all(&job);
    link_close(&job.link);
    buffer_release(&job.results.encoded);
    free(job.fetches.at);
    runner_destroy(&job.tools.runner);
    cores_close(&job.cores);
    observer_destroy(&job.tools.observer);
    // The store is left to the end of the process, which frees thousands of modules much sooner.
    return status;
}
