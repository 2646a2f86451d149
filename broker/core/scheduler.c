// A job passes three stages here. plan() gives it a worker: the one that has its state open, or
// else the least loaded. level() and steal_work() move it if it would end sooner elsewhere, the
// cost of the move included. feed() sends it once its worker's window has room.
//
// Loads and costs are weights, in which one pass is 1. A worker's `load` is always the sum of its
// jobs' weights; assignment.c keeps that so. A wrong choice here costs time, and never a result.
#include "broker/core/scheduler.h"

#include "broker/core/assignment.h"
#include "broker/core/chain.h"
#include "broker/core/directory.h"
#include "broker/core/dispatch.h"
#include "broker/core/job.h"
#include "broker/core/outbox.h"

enum {
    MOVE_WEIGHT = 4, // fetching and parsing a state, in steps
    LOAD_WEIGHT = 8, // parsing and linking a program's sources
    RUN_WEIGHT = 32, // generating code, linking and running
    // Jobs are planned this far ahead. The rest wait with their clients, who take turns.
    PLANNED_WINDOWS = 2,
    // For this long after a request of a client with few jobs, the window is this small.
    SHORT_QUEUE_WINDOW = 8,
    SHORT_QUEUE_MS = 2000,
    FEW_JOBS = 8,
    // Workers gather results for a few milliseconds. One that is silent for longer has none.
    SETTLED_MS = 20,
    // To move a whole queue is dear, and passes over a large program can take some hundred ms.
    STALL_MS = 1000,
    CANCELLED_STALL_MS = 250, // sooner if it may be in a pass that nobody wants any more
    SUSPECT_LOSSES = 2,       // a job that so many workers have died with may be the cause
};

static bool is_short_queue(const broker_t *broker) {
    return broker->now_ms < broker->short_queue_until_ms;
}

static bool is_behind(const broker_t *broker) {
    return broker->now_ms < broker->behind_until_ms;
}

static size_t window(const broker_t *broker) {
    return is_short_queue(broker) ? SHORT_QUEUE_WINDOW : ASSIGNMENT_WINDOW;
}

// Where there are two kinds of worker, one kind's backlog must not use up the other's room.
static bool kind_has_room(const broker_t *broker, const job_t *job) {
    const peer_t *lightest = assignment_lightest(broker, job);
    return lightest && (broker->timer_count == 0 || lightest->worker.planned.count == 0);
}

// The list whose first job can now be placed, or null.
static list_t *unparkable(broker_t *broker) {
    for (size_t i = 0; i < COUNT_OF(broker->parked); i++) {
        if (broker->parked[i].first && kind_has_room(broker, job_at(broker->parked[i].first))) {
            return &broker->parked[i];
        }
    }
    return NULL;
}

static job_t *next_ready(broker_t *broker) {
    for (node_t *turn = list_pop(&broker->turns); turn; turn = list_pop(&broker->turns)) {
        peer_t *client = LIST_OWNER(turn, peer_t, client.turn);
        node_t *node = outbox_is_backed_up(client) ? NULL : list_pop(&client->client.ready);
        if (node) {
            list_append(&broker->turns, turn);
            return job_at(node);
        }
    }
    return NULL;
}

static peer_t *find_ready(broker_t *broker, const job_t *job, uint64_t serial) {
    peer_t *worker = worker_find(broker, serial);
    bool fit = worker && worker->worker.timing_only == assignment_wants_timer(broker, job);
    return fit && worker->worker.condition == WORKER_READY ? worker : NULL;
}

static state_holders_t *find_state_holders(broker_t *broker, const job_t *job, size_t *base) {
    return dispatch_find_base(broker, job, base)
               ? directory_find(broker->directory, chain_state(job, *base))
               : NULL;
}

// Weighs the job, and places it if a worker has its state open: that is its home. Of many jobs from
// one state only the first has a home, so that the others spread over the fleet.
static bool place_at_home(broker_t *broker, job_t *job) {
    size_t base = 0;
    state_holders_t *where = find_state_holders(broker, job, &base);
    size_t passes = chain_end(job) - base + job->history.stop - job->done;
    job->weight = job->item->op == OP_LOAD ? LOAD_WEIGHT : (int64_t)(passes ? passes : 1);
    job->weight += job->item->run.mode != MODE_NONE ? RUN_WEIGHT : 0;
    peer_t *home = where && !job->history.wants_empty ? find_ready(broker, job, where->live) : NULL;
    job->at_home = home != NULL;
    if (home) {
        where->live = 0;
        directory_add(broker->directory, chain_state(job, base), home->serial, false);
        assignment_set(broker, job, home);
    }
    return job->at_home;
}

// The lightest worker, unless one that is nearly as light saves a fetch.
static void place_anywhere(broker_t *broker, job_t *job) {
    size_t base = 0;
    const state_holders_t *where = find_state_holders(broker, job, &base);
    peer_t *best = assignment_lightest(broker, job);
    int64_t most = best->worker.load + best->worker.load / 16;
    for (size_t i = 0; where && i < DIRECTORY_HOLDERS; i++) {
        peer_t *holder = find_ready(broker, job, where->holders[i]);
        if (holder && holder->worker.load <= most) {
            best = holder;
            most = holder->worker.load - 1;
        }
    }
    assignment_set(broker, job, best);
}

static bool has_room(const broker_t *broker, size_t more_slots) {
    return broker->lightest.count + broker->timers.count > 0 &&
           broker->slots + more_slots <
               PLANNED_WINDOWS * window(broker) * table_count(broker->workers);
}

// Jobs with no home go last, to fill the gaps that the others leave.
static void plan(broker_t *broker) {
    list_t unplaced = {0};
    size_t unplaced_slots = 0;
    while (has_room(broker, unplaced_slots)) {
        list_t *parked = unparkable(broker);
        job_t *job = parked ? job_at(list_pop(parked)) : next_ready(broker);
        if (!job) {
            break;
        }
        if (!job_advance(broker, job)) {
            continue;
        }
        if (!kind_has_room(broker, job)) {
            list_append(&broker->parked[job->item->run.mode == MODE_RUN], &job->node);
        } else if (place_at_home(broker, job)) {
            continue;
        } else if (broker->timer_count > 0) {
            place_anywhere(broker, job);
        } else {
            list_append(&unplaced, &job->node);
            unplaced_slots += assignment_slots(job);
        }
    }
    while (unplaced.first) {
        place_anywhere(broker, job_at(list_pop(&unplaced)));
    }
}

static void move(broker_t *broker, job_t *job, peer_t *to) {
    job->at_home = false;
    assignment_set(broker, job, to);
    broker->counters.moves++;
}

// How many steps sooner the job would end on the other worker, if moving were free.
static int64_t gain_of(const job_t *job, const peer_t *to) {
    return job->worker->worker.load - to->worker.load - job->weight;
}

// An episode stays where it is moved to, so a small imbalance that keeps coming back is worth a
// move too, once it has cost as much as two.
static bool is_worth_moving(const job_t *job, const peer_t *to) {
    worker_t *from = &job->worker->worker;
    int64_t gain = gain_of(job, to);
    bool marginal = job->at_home && gain > 0 && gain <= MOVE_WEIGHT;
    if (marginal && from->forgone_gain + gain <= 2 * MOVE_WEIGHT) {
        from->forgone_gain += gain;
        return false;
    }
    from->forgone_gain = 0;
    return gain > 0;
}

// Moves jobs that have not been sent yet, to workers that could run out.
static void level(broker_t *broker) {
    while (broker->backlogged.count > 0) {
        worker_t *from = HEAP_OWNER(heap_top(&broker->backlogged), worker_t, by_backlog);
        job_t *job = job_at(from->planned.last);
        peer_t *to = assignment_lightest(broker, job);
        if (!to || to->worker.slots >= window(broker) || !is_worth_moving(job, to)) {
            return;
        }
        move(broker, job, to);
    }
}

// Lets idle workers take from the tail of a worker's queue.
static void steal_work(broker_t *broker, worker_t *busy) {
    peer_t *idle_worker = NULL;
    while (busy->sent.count > 1 && broker->lightest.count > 0 && !is_behind(broker)) {
        job_t *job = job_at(busy->sent.last);
        peer_t *lightest = assignment_lightest(broker, job);
        if (!lightest || lightest->worker.timing_only != busy->timing_only) {
            return;
        }
        idle_worker = lightest->worker.load == 0 ? lightest : idle_worker;
        if (!idle_worker || gain_of(job, idle_worker) <= MOVE_WEIGHT) {
            return;
        }
        move(broker, job, idle_worker);
    }
}

// If the worker dies, it is then certain which job was the cause.
static bool runs_alone(node_t *node) {
    return node &&
           (job_at(node)->history.losses >= SUSPECT_LOSSES || job_at(node)->history.wants_empty);
}

static void feed(broker_t *broker, worker_t *worker) {
    while (worker->planned.first && worker->slots < window(broker)) {
        if (worker->slots > 0 &&
            (runs_alone(worker->planned.first) || runs_alone(worker->sent.first) ||
             runs_alone(worker->fetching.first))) {
            break;
        }
        dispatch_send(broker, job_at(worker->planned.first));
    }
    list_remove(&worker->to_feed);
}

void scheduler_run(broker_t *broker) {
    // Feeding makes room, and frees followers, when it hands a job back to its client.
    do {
        plan(broker);
        level(broker);
        while (broker->to_rebalance.first) {
            steal_work(broker, LIST_OWNER(list_pop(&broker->to_rebalance), worker_t, to_rebalance));
        }
        while (broker->to_feed.first) {
            feed(broker, LIST_OWNER(broker->to_feed.first, worker_t, to_feed));
        }
    } while ((broker->turns.count > 0 || unparkable(broker)) && has_room(broker, 0));
}

static void release(broker_t *broker, const list_t *jobs, size_t kept) {
    while (jobs->count > kept) {
        job_requeue(broker, job_at(jobs->last));
    }
}

void scheduler_release_unsent(broker_t *broker, peer_t *worker) {
    release(broker, &worker->worker.planned, 0);
    release(broker, &worker->worker.fetching, 0);
}

void scheduler_release_sent(broker_t *broker, peer_t *worker, size_t kept) {
    release(broker, &worker->worker.sent, kept);
}

static void shorten_queue(broker_t *broker, worker_t *worker) {
    release(broker, &worker->planned, 0);
    while (worker->slots > SHORT_QUEUE_WINDOW && worker->sent.count > 1) {
        job_requeue(broker, job_at(worker->sent.last));
    }
}

void scheduler_shorten_queues(broker_t *broker, const peer_t *client) {
    size_t own = client->client.jobs.count;
    if (own == 0 || own > FEW_JOBS || broker->jobs - own <= FEW_JOBS) {
        return;
    }
    if (!is_short_queue(broker)) {
        LIST_EACH (node, &broker->peers) {
            peer_t *peer = LIST_OWNER(node, peer_t, node);
            if (peer->role == ROLE_WORKER && peer->worker.condition == WORKER_READY) {
                shorten_queue(broker, &peer->worker);
            }
        }
    }
    broker->short_queue_until_ms = broker->now_ms + SHORT_QUEUE_MS;
}

void scheduler_watch(broker_t *broker, peer_t *worker) {
    worker_t *own = &worker->worker;
    if (own->condition != WORKER_READY || own->sent.count == 0 || is_behind(broker) ||
        table_count(broker->workers) < 2) {
        return;
    }
    int64_t silent_ms = broker->now_ms - own->progress_ms;
    if (silent_ms > (own->maybe_in_cancelled ? CANCELLED_STALL_MS : STALL_MS)) {
        broker->counters.stalls++;
        assignment_set_condition(broker, worker, WORKER_STALLED);
        scheduler_release_unsent(broker, worker);
        scheduler_release_sent(broker, worker, own->maybe_in_cancelled ? 0 : 1);
    } else if (silent_ms >= SETTLED_MS) {
        list_append(&broker->to_rebalance, &own->to_rebalance);
    }
}
