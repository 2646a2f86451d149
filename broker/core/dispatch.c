#include "broker/core/dispatch.h"

#include "broker/core/assignment.h"
#include "broker/core/chain.h"
#include "broker/core/directory.h"
#include "broker/core/item.h"
#include "broker/core/job.h"
#include "broker/core/outbox.h"
#include "broker/core/sequence.h"

// Replaying more steps than this costs more than a fetch.
enum { LONGEST_DETOUR = 2 };

typedef struct {
    node_t node; // in its holder's fetches
    digest_t state;
    list_t waiters;
} fetch_t;

typedef struct {
    uint64_t source; // the serial of the worker that it came from
    size_t size;
    char data[];
} fetched_t;

// Prefers one that is not stalled, which may mean stopped.
static peer_t *find_holder(broker_t *broker, const digest_t *state) {
    const state_holders_t *where = directory_find(broker->directory, state);
    peer_t *found = where ? worker_find(broker, where->live) : NULL;
    for (size_t i = 0; where && i < DIRECTORY_HOLDERS; i++) {
        if (found && found->worker.condition == WORKER_READY) {
            break;
        }
        peer_t *holder = worker_find(broker, where->holders[i]);
        found = holder ? holder : found;
    }
    return found;
}

bool dispatch_find_base(broker_t *broker, const job_t *job, size_t *position) {
    for (size_t at = chain_end(job) + 1; job->item->op == OP_STEP && at-- > 0;) {
        const digest_t *state = chain_state(job, at);
        if (find_holder(broker, state) || table_get(broker->blobs, TABLE_KEY(*state))) {
            *position = at;
            return true;
        }
    }
    return false;
}

// Whether the job can be rebuilt with no such state.
static bool dispatch_can_rebuild(const job_t *job) {
    const item_t *item = job->item;
    return item_has_sources(item) && (item->op == OP_LOAD || digest_is_set(&item->origin));
}

static void add_steps(const job_t *job, size_t from, item_t *item) {
    item->state = *chain_last(job);
    item->observe = job->item->observe;
    item->actions.count = job->history.stop - job->done;
    item->actions.at = item->actions.count > 0 ? &job->item->actions.at[job->done] : NULL;
    if (from == chain_end(job)) {
        return;
    }
    item->origin = *chain_state(job, from);
    item->path.at = memory_new(chain_end(job) - from, sizeof(hop_t));
    for (size_t at = from; at < chain_end(job); at++) {
        // Most actions change nothing, and a replay has no need of those.
        if (!digest_equal(chain_state(job, at), chain_state(job, at + 1)) ||
            !digest_is_set(chain_state(job, at))) {
            item->path.at[item->path.count++] =
                (hop_t){chain_action(job, at), *chain_state(job, at + 1)};
        }
    }
}

// After a failed action there is nothing to run, but a size may still need the manifest.
static void add_order(const job_t *job, item_t *item) {
    item->run = job->item->run;
    item->run.mode = job->history.failure ? MODE_NONE : item->run.mode;
    bool lends = item->run.mode != MODE_NONE && !item->sources.count && item_has_sources(job->item);
    item->run.sources.at = job->item->sources.at;
    item->run.sources.count = lends ? job->item->sources.count : 0;
}

// `item` has the bitcode or sources, if any. The path starts at position `from`.
static void transmit(broker_t *broker, job_t *job, size_t from, item_t item) {
    peer_t *worker = job->worker;
    assignment_mark_sent(broker, job);
    job->sent_from = from;
    job->sent_bitcode = item.base.data.data != NULL;
    job->sent_sources = item.sources.count > 0;
    item.id = job->ticket;
    item.op = job->item->op;
    item.timeout_ms = job->item->timeout_ms;
    item.memory_mb = job->item->memory_mb;
    item.empty = job->history.wants_empty;
    if (item.op == OP_STEP) {
        add_steps(job, from, &item);
        add_order(job, &item);
        item.unseen = sequence_unseen(broker, job);
    }
    outbox_item(broker, worker, &item);
    free(item.path.at);
    if (item.empty) {
        assignment_renumber(broker, worker);
    }
    // A worker runs its items in order, so those behind this one need no copy of their own.
    if (item.base.data.data) {
        directory_add(broker->directory, &item.base.id, worker->serial, false);
    }
}

// Returns false unless the job's worker holds the base, or a state shortly before it.
static bool send_to_holder(broker_t *broker, job_t *job, size_t base) {
    size_t detour = job->history.diverged ? 0 : LONGEST_DETOUR;
    for (size_t back = 0; back <= detour && back <= base && !job->history.wants_empty; back++) {
        if (directory_holds(broker->directory, chain_state(job, base - back),
                            job->worker->serial)) {
            // After one wrong hint, the whole chain settles the matter in one more round trip.
            bool whole = job->missed && !job->history.diverged;
            transmit(broker, job, whole ? 0 : base - back, (item_t){0});
            return true;
        }
    }
    return false;
}

static void await_fetch(broker_t *broker, job_t *job, const digest_t *state) {
    fetch_t *fetch = table_get(broker->fetches, TABLE_KEY(*state));
    if (!fetch) {
        peer_t *holder = find_holder(broker, state);
        INVARIANT(holder);
        fetch = memory_new(1, sizeof *fetch);
        fetch->state = *state;
        table_put(broker->fetches, TABLE_KEY(*state), fetch, 0);
        list_append(&holder->worker.fetches, &fetch->node);
        outbox_send(broker, holder->route, &(message_t){.type = MESSAGE_FETCH, .blob.id = *state});
        broker->counters.fetches++;
    }
    assignment_mark_fetching(broker, job);
    list_append(&fetch->waiters, &job->of_fetch);
}

void dispatch_send(broker_t *broker, job_t *job) {
    size_t base = 0;
    if (!dispatch_find_base(broker, job, &base)) {
        if (dispatch_can_rebuild(job)) {
            transmit(broker, job, 0, (item_t){.sources = job->item->sources});
        } else {
            job_ask_client(broker, job);
        }
        return;
    }
    if (send_to_holder(broker, job, base)) {
        return;
    }
    const digest_t *state = chain_state(job, base);
    const fetched_t *bitcode = table_get(broker->blobs, TABLE_KEY(*state));
    if (bitcode) {
        blob_t blob = {.id = *state, .data = {bitcode->data, bitcode->size}};
        transmit(broker, job, base, (item_t){.base = blob});
    } else {
        await_fetch(broker, job, state);
    }
}

// Waiters are sent at once, while the blob is the newest and so cannot be evicted.
static void end_fetch(broker_t *broker, fetch_t *fetch, bool arrived) {
    table_remove(broker->fetches, TABLE_KEY(fetch->state));
    list_remove(&fetch->node);
    for (node_t *node = list_pop(&fetch->waiters); node; node = list_pop(&fetch->waiters)) {
        job_t *job = LIST_OWNER(node, job_t, of_fetch);
        if (arrived) {
            dispatch_send(broker, job);
        } else {
            job_requeue(broker, job);
        }
    }
    free(fetch);
}

void dispatch_receive_blob(broker_t *broker, peer_t *worker, const blob_t *blob) {
    fetch_t *fetch = table_get(broker->fetches, TABLE_KEY(blob->id));
    if (!fetch || fetch->node.list != &worker->worker.fetches) {
        return;
    }
    bool arrived = blob->data.size > 0;
    if (arrived) {
        fetched_t *kept = memory_new(1, sizeof *kept + blob->data.size);
        *kept = (fetched_t){worker->serial, blob->data.size};
        memcpy(kept->data, blob->data.data, blob->data.size);
        table_put(broker->blobs, TABLE_KEY(blob->id), kept, sizeof *kept + kept->size);
    } else {
        directory_remove(broker->directory, &blob->id, worker->serial);
    }
    end_fetch(broker, fetch, arrived);
}

void dispatch_drop_blob(broker_t *broker, const digest_t *state) {
    fetched_t *kept = table_take(broker->blobs, TABLE_KEY(*state));
    if (kept) {
        directory_remove(broker->directory, state, kept->source);
        free(kept);
    }
}

void dispatch_abandon_fetches(broker_t *broker, peer_t *worker) {
    LIST_EACH (node, &worker->worker.fetches) {
        end_fetch(broker, LIST_OWNER(node, fetch_t, node), false);
    }
}
