#include "broker/core/worker_results.h"

#include "broker/core/assignment.h"
#include "broker/core/chain.h"
#include "broker/core/directory.h"
#include "broker/core/dispatch.h"
#include "broker/core/events.h"
#include "broker/core/item.h"
#include "broker/core/job.h"
#include "broker/core/persist.h"
#include "broker/core/scheduler.h"
#include "broker/core/sequence.h"

enum { MOST_RETRIES = 3 };

static void fail(broker_t *broker, job_t *job, status_t status, const char *what, slice_t why) {
    err_t err;
    err_format(&err, status, "%s: %.*s", what, SLICE_ARGS(why));
    job_fail(broker, job, &err);
}

// Only the client has a manifest's files, and knows the way to the other states of a run.
static bool is_for_client(const job_t *job, need_t need) {
    return digest_is_set(&job->item->run.manifest) && (need == NEED_FILES || need == NEED_SOURCES);
}

static bool fits(const job_t *job, const result_t *result) {
    if (result->need != NEED_NOTHING) {
        return result->need == NEED_STATE && !job->sent_sources;
    }
    if (job->item->op == OP_LOAD) {
        return digest_is_set(&result->state);
    }
    if (digest_is_set(&result->diverged)) {
        return true;
    }
    size_t asked = job->history.stop - job->done;
    bool right = result->values.count == job->item->observe.count &&
                 (result->outcome == OPTFLEET_PASS
                      ? result->steps.count == asked
                      : result->outcome == OPTFLEET_OPT_FAILED && result->steps.count < asked);
    for (size_t i = 0; i < result->steps.count; i++) {
        bool unseen = job->item->unseen && i + 1 < result->steps.count;
        right = right && (unseen || digest_is_set(&result->steps.at[i].state));
    }
    return right;
}

static void on_load(broker_t *broker, const peer_t *worker, job_t *job, const result_t *result) {
    result_t load = {
        .state = result->state, .instructions = result->instructions, .message = result->message};
    cache_add_load(&broker->cache, job->item, &load);
    persist_load(broker, job->item, &load);
    directory_add(broker->directory, &load.state, worker->serial, true);
    job_finish(broker, job, load);
}

// Caches the end of the job's whole sequence. A null `last` forgets it.
static void remember_sequence(broker_t *broker, const job_t *job, const step_t *last) {
    if (job->item->unseen) {
        sequence_name_t name = sequence_name(broker, job->item);
        cache_add_step(&broker->cache, &job->item->state, TABLE_KEY(name),
                       last ? last : &(step_t){0});
        persist_step(broker, &job->item->state, TABLE_KEY(name), last);
    }
}

static void on_steps(broker_t *broker, const peer_t *worker, job_t *job, const result_t *result) {
    const item_t *item = job->item;
    if (job->sent_bitcode || job->sent_sources) {
        directory_add(broker->directory, chain_state(job, job->sent_from), worker->serial, false);
    }
    for (size_t i = 0; i < result->steps.count; i++) {
        const step_t *step = &result->steps.at[i];
        const digest_t *from = chain_last(job);
        if (digest_is_set(from)) {
            directory_add(broker->directory, from, worker->serial, false);
        }
        if (digest_is_set(from) && digest_is_set(&step->state)) {
            cache_add_step(&broker->cache, from, item->actions.at[job->done], step);
            persist_step(broker, from, item->actions.at[job->done], step);
        }
        job->steps[job->done++] = *step;
    }
    if (result->steps.count > 0 && job->done == item->actions.count) {
        remember_sequence(broker, job, &job->steps[job->done - 1]);
    }
    directory_add(broker->directory, chain_last(job), worker->serial, true);
    if (result->outcome != OPTFLEET_PASS) {
        death_t fact = {
            .cause = CAUSE_CRASH, .state = *chain_last(job), .message = result->message};
        cache_add_failure(&broker->cache, &fact, item->actions.at[job->done], item, broker->now_ms);
        events_failure(broker, worker, item->actions.at[job->done], result->message);
        job_stop_at(job, job->done, result->message);
        job->computed++;
    }
    for (size_t i = 0; i < item->observe.count; i++) {
        query_t query = item_query(item, i);
        persist_value(broker, chain_last(job), query, &result->values.at[i]);
        cache_add_value(&broker->cache, chain_last(job), query, &result->values.at[i]);
    }
    job->computed += result->steps.count;
    broker->counters.reused_by_workers += result->reused;
    job_finish_steps(broker, job, result->values.at, &result->run);
}

static void on_miss(broker_t *broker, const peer_t *worker, job_t *job) {
    for (size_t at = job->sent_from; at <= chain_end(job); at++) {
        directory_remove(broker->directory, chain_state(job, at), worker->serial);
    }
    if (job->sent_bitcode) {
        dispatch_drop_blob(broker, chain_state(job, job->sent_from));
    }
    job->missed = true;
    job_requeue(broker, job);
}

static void evict_way_to(broker_t *broker, const job_t *job, const digest_t *state) {
    if (job->sent_from == 0 && digest_equal(chain_state(job, 0), state)) {
        cache_evict_load(&broker->cache, job->item);
        persist_load(broker, job->item, NULL);
    }
    for (size_t at = job->sent_from; at < chain_end(job); at++) {
        if (digest_equal(chain_state(job, at + 1), state) &&
            !digest_equal(chain_state(job, at), state)) {
            cache_evict_step(&broker->cache, chain_state(job, at), chain_action(job, at));
            persist_step(broker, chain_state(job, at), chain_action(job, at), NULL);
        }
    }
}

// Steps that came from the cache can be taken again, since the client has not seen their ids.
// A state of the client's own must be found as it is.
static void on_divergence(broker_t *broker, job_t *job, const digest_t *state) {
    broker->counters.divergences++;
    evict_way_to(broker, job, state);
    remember_sequence(broker, job, NULL);
    job_rewind(broker, job);
    if (!job->history.diverged) {
        job->history.diverged = true;
        job_requeue(broker, job);
        return;
    }
    err_t err;
    err_format(&err, OPTFLEET_FAILED,
               "no worker holds state %s, and a replay did not reach it; start a new episode",
               digest_hex(state).text);
    if (job->item->actions.count == 0) {
        job_fail(broker, job, &err);
        return;
    }
    value_t values[WIRE_MAX_SPACES];
    job_stop_at(job, 0, slice_of(err.message));
    job_known_values(broker, job, values);
    job->computed = 1;
    job_finish_steps(broker, job, values, NULL);
}

static void on_result(broker_t *broker, const peer_t *worker, job_t *job, const result_t *result) {
    if (result->error != OPTFLEET_OK) {
        job_finish(broker, job, (result_t){.error = result->error, .message = result->message});
    } else if (is_for_client(job, result->need)) {
        job_pass_need(broker, job, result->need);
    } else if (!fits(job, result)) {
        fail(broker, job, OPTFLEET_FAILED, "a reply that does not fit its item came from worker",
             worker->name);
    } else if (result->need == NEED_STATE) {
        on_miss(broker, worker, job);
    } else if (job->item->op == OP_LOAD) {
        on_load(broker, worker, job, result);
    } else if (digest_is_set(&result->diverged)) {
        on_divergence(broker, job, &result->diverged);
    } else {
        on_steps(broker, worker, job, result);
    }
}

void worker_results_on_reply(broker_t *broker, peer_t *worker, const message_t *reply) {
    worker_t *own = &worker->worker;
    for (size_t i = 0; i < reply->results.count; i++) {
        job_t *job = assignment_take(broker, worker, reply->results.at[i].id);
        if (job) {
            own->answered++;
            own->maybe_in_cancelled = false;
            on_result(broker, worker, job, &reply->results.at[i]);
        }
    }
    own->progress_ms = broker->now_ms;
    if (own->condition != WORKER_READY) {
        assignment_set_condition(broker, worker, WORKER_READY);
    }
    list_append(&broker->to_rebalance, &own->to_rebalance);
}

// The steps before the fatal one died with the worker, so the job runs again without it.
static void fail_action(broker_t *broker, job_t *job, size_t index, slice_t why) {
    job_stop_at(job, job->done + index, why);
    job->computed++;
    job->history.losses = 0;
    job->history.wants_empty = false;
    job_requeue(broker, job);
}

static bool died_in_action(const job_t *job, const death_t *death) {
    return death->phase == PHASE_PASS && death->index < job->history.stop - job->done;
}

static void on_loss(broker_t *broker, job_t *job, const death_t *death) {
    if (++job->history.losses <= MOST_RETRIES) {
        broker->counters.retries++;
        job_requeue(broker, job);
        return;
    }
    err_t err;
    err_format(&err, job->item->op == OP_LOAD ? OPTFLEET_BAD_PROGRAM : OPTFLEET_FAILED,
               "%d workers in a row were lost to this request; of the last, %.*s", MOST_RETRIES + 1,
               SLICE_ARGS(death->message));
    if (job->done < job->history.stop) {
        size_t index = died_in_action(job, death) ? death->index : 0;
        fail_action(broker, job, index, slice_of(err.message));
    } else {
        job_fail(broker, job, &err);
    }
}

static void on_culprit(broker_t *broker, job_t *job, const death_t *death) {
    if (death->cause == CAUSE_LOST || death->cause == CAUSE_UNKNOWN) {
        on_loss(broker, job, death);
    } else if (death->cause == CAUSE_MEMORY && !job->history.wants_empty) {
        broker->counters.retries++;
        job->history.wants_empty = true;
        job_requeue(broker, job);
    } else if (died_in_action(job, death)) {
        slice_t action = job->item->actions.at[job->done + death->index];
        if (digest_is_set(&death->state)) {
            cache_add_failure(&broker->cache, death, action, job->item, broker->now_ms);
        }
        fail_action(broker, job, death->index, death->message);
    } else if (death->phase == PHASE_LOAD) {
        fail(broker, job, OPTFLEET_BAD_PROGRAM, "cannot load the program", death->message);
    } else {
        fail(broker, job, OPTFLEET_FAILED, "cannot observe the state", death->message);
    }
}

void worker_results_on_death(broker_t *broker, peer_t *worker, const death_t *death) {
    broker->counters.deaths++;
    job_t *culprit = assignment_take(broker, worker, death->id);
    slice_t action = {0};
    if (culprit && died_in_action(culprit, death)) {
        action = culprit->item->actions.at[culprit->done + death->index];
    }
    events_failure(broker, worker, action, death->message);
    if (death->id) {
        scheduler_release_sent(broker, worker, 0);
    }
    if (culprit) {
        on_culprit(broker, culprit, death);
    }
    while (worker->worker.sent.last) {
        on_loss(broker, job_at(worker->worker.sent.last), &(death_t){.message = death->message});
    }
}
