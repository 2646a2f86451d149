#include "broker/core/assignment.h"

#include "broker/core/outbox.h"

enum { WEIGHT_PER_SLOT = 4 };

size_t assignment_slots(const job_t *job) {
    size_t slots = 1 + (size_t)job->weight / WEIGHT_PER_SLOT;
    return slots < ASSIGNMENT_WINDOW / 2 ? slots : ASSIGNMENT_WINDOW / 2;
}

static void rank(broker_t *broker, worker_t *worker) {
    heap_t *peers = worker->timing_only ? &broker->timers : &broker->lightest;
    if (worker->condition == WORKER_READY) {
        heap_set(peers, &worker->by_lightness, worker->load);
    } else {
        heap_remove(peers, &worker->by_lightness);
    }
    if (worker->planned.count > 0) {
        heap_set(&broker->backlogged, &worker->by_backlog, -worker->load);
        list_append(&broker->to_feed, &worker->to_feed);
    } else {
        heap_remove(&broker->backlogged, &worker->by_backlog);
        list_remove(&worker->to_feed);
    }
}

void assignment_set(broker_t *broker, job_t *job, peer_t *worker) {
    assignment_withdraw(broker, job);
    job->worker = worker;
    list_append(&worker->worker.planned, &job->node);
    worker->worker.load += job->weight;
    broker->slots += assignment_slots(job);
    rank(broker, &worker->worker);
}

static void enter_window(broker_t *broker, job_t *job, list_t *list) {
    worker_t *worker = &job->worker->worker;
    if (job->node.list == &worker->planned) {
        worker->slots += assignment_slots(job);
    }
    list_append(list, &job->node);
    rank(broker, worker);
}

void assignment_mark_fetching(broker_t *broker, job_t *job) {
    enter_window(broker, job, &job->worker->worker.fetching);
}

void assignment_mark_sent(broker_t *broker, job_t *job) {
    worker_t *worker = &job->worker->worker;
    if (worker->sent.count == 0) {
        worker->progress_ms = broker->now_ms;
    }
    enter_window(broker, job, &worker->sent);
    job->ticket = ++broker->last_serial;
    table_put(broker->tickets, TABLE_KEY(job->ticket), job, 0);
}

static void unassign(broker_t *broker, job_t *job) {
    worker_t *worker = &job->worker->worker;
    if (job->ticket) {
        table_remove(broker->tickets, TABLE_KEY(job->ticket));
    }
    if (job->node.list != &worker->planned) {
        worker->slots -= assignment_slots(job);
    }
    worker->load -= job->weight;
    broker->slots -= assignment_slots(job);
    list_remove(&job->node);
    list_remove(&job->of_fetch);
    job->ticket = 0;
    job->worker = NULL;
    rank(broker, worker);
}

void assignment_withdraw(broker_t *broker, job_t *job) {
    if (!job->worker) {
        return;
    }
    if (job->ticket) {
        worker_t *worker = &job->worker->worker;
        worker->maybe_in_cancelled = worker->maybe_in_cancelled || worker->sent.first == &job->node;
        outbox_cancel(broker, job->worker, job->ticket);
    }
    unassign(broker, job);
}

job_t *assignment_take(broker_t *broker, const peer_t *worker, uint64_t ticket) {
    job_t *job = table_get(broker->tickets, TABLE_KEY(ticket));
    if (!job || job->worker != worker) {
        return NULL;
    }
    unassign(broker, job);
    return job;
}

void assignment_set_condition(broker_t *broker, peer_t *worker, condition_t condition) {
    if (condition == WORKER_READY && worker->worker.draining) {
        condition = WORKER_STALLED;
    }
    worker->worker.condition = condition;
    broker->timer_count -= worker->worker.timing_only && worker_find(broker, worker->serial);
    if (condition == WORKER_READY || condition == WORKER_STALLED) {
        table_put(broker->workers, TABLE_KEY(worker->serial), worker, 0);
        broker->timer_count += worker->worker.timing_only;
    } else {
        table_remove(broker->workers, TABLE_KEY(worker->serial));
        list_remove(&worker->worker.to_rebalance);
    }
    rank(broker, &worker->worker);
}

void assignment_renumber(broker_t *broker, peer_t *worker) {
    broker->timer_count -= worker->worker.timing_only && worker_find(broker, worker->serial);
    table_remove(broker->workers, TABLE_KEY(worker->serial));
    worker->serial = ++broker->last_serial;
    assignment_set_condition(broker, worker, worker->worker.condition);
}

bool assignment_wants_timer(const broker_t *broker, const job_t *job) {
    return broker->timer_count > 0 && job->item->run.mode == MODE_RUN;
}

peer_t *assignment_lightest(const broker_t *broker, const job_t *job) {
    heap_node_t *top =
        heap_top(assignment_wants_timer(broker, job) ? &broker->timers : &broker->lightest);
    return top ? HEAP_OWNER(top, peer_t, worker.by_lightness) : NULL;
}
