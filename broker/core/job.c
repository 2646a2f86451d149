#include "broker/core/job.h"

#include "broker/core/assignment.h"
#include "broker/core/chain.h"
#include "broker/core/item.h"
#include "broker/core/outbox.h"
#include "broker/core/sequence.h"

static void release_request(peer_t *client, request_t *request) {
    if (--request->users == 0) {
        client->client.request_bytes -= request->bytes;
        packet_release(&request->packet);
        free(request);
    }
}

static void give_turn(broker_t *broker, client_t *client) {
    if (!client->turn.list) {
        list_append(&broker->turns, &client->turn);
    }
}

void job_resume(broker_t *broker, peer_t *client) {
    if (client->client.ready.count > 0 && !outbox_is_backed_up(client)) {
        give_turn(broker, &client->client);
    }
}

static size_t job_bytes(const item_t *item) {
    return sizeof(job_t) + item->actions.count * sizeof(step_t);
}

void job_requeue(broker_t *broker, job_t *job) {
    assignment_withdraw(broker, job);
    list_prepend(&job->client->client.ready, &job->node);
    give_turn(broker, &job->client->client);
}

static void stop_leading(broker_t *broker, job_t *job) {
    if (job->join_key.data) {
        table_remove(broker->leaders, job->join_key);
        free((char *)job->join_key.data);
        job->join_key = (slice_t){0};
    }
    while (job->followers.last) {
        job_requeue(broker, job_at(job->followers.last));
    }
}

static void destroy(broker_t *broker, job_t *job) {
    stop_leading(broker, job);
    assignment_withdraw(broker, job);
    list_remove(&job->node);
    list_remove(&job->of_client);
    table_remove(job->client->client.by_id, TABLE_KEY(job->item->id));
    broker->jobs--;
    job->client->client.request_bytes -= job_bytes(job->item);
    release_request(job->client, job->request);
    free(job->history.failure);
    free(job);
}

void job_cancel(broker_t *broker, peer_t *client, uint64_t id) {
    job_t *job = table_get(client->client.by_id, TABLE_KEY(id));
    if (job) {
        destroy(broker, job);
    }
}

void job_cancel_all(broker_t *broker, peer_t *client) {
    broker->counters.abandoned += client->client.jobs.count;
    LIST_EACH (node, &client->client.jobs) {
        destroy(broker, LIST_OWNER(node, job_t, of_client));
    }
    list_remove(&client->client.turn);
}

static void answer(broker_t *broker, job_t *job, result_t result) {
    result.id = job->item->id;
    if (result.error == OPTFLEET_OK && result.need == NEED_NOTHING) {
        result.steps.at = job->steps;
        result.steps.count = job->done;
        size_t taken = job->done + (result.outcome != OPTFLEET_PASS);
        size_t computed = job->computed < taken ? job->computed : taken;
        broker->counters.misses += computed;
        broker->counters.hits += taken - computed;
    }
    outbox_result(broker, job->client, &result);
    destroy(broker, job);
}

// Followers take the answer from here, since the cache may not keep it: it can be an error, or big.
void job_finish(broker_t *broker, job_t *job, result_t result) {
    LIST_EACH (node, &job->followers) {
        job_t *follower = job_at(node);
        if (outbox_is_backed_up(follower->client)) {
            continue; // it goes back to its queue when the leader ends
        }
        size_t shared = follower->item->actions.count - follower->done;
        for (size_t i = job->item->actions.count - shared; i < job->done; i++) {
            follower->steps[follower->done++] = job->steps[i];
        }
        answer(broker, follower, result);
    }
    answer(broker, job, result);
}

void job_finish_steps(broker_t *broker, job_t *job, value_t *values, const trial_t *trial) {
    result_t result = {
        .outcome = job->history.failure ? OPTFLEET_OPT_FAILED : OPTFLEET_PASS,
        .message = slice_of(job->history.failure),
        .values = {values, job->item->observe.count},
        .run = trial ? *trial : (trial_t){0},
    };
    job_finish(broker, job, result);
}

void job_fail(broker_t *broker, job_t *job, const err_t *err) {
    job_finish(broker, job, (result_t){.error = err->status, .message = slice_of(err->message)});
}

static slice_t history_key(broker_t *broker, const job_t *job) {
    const uint64_t owner[] = {job->client->serial, job->item->id};
    broker->key.size = 0;
    buffer_append(&broker->key, owner, sizeof owner);
    item_describe(job->item, &job->item->state, 0, &broker->key);
    return buffer_slice(&broker->key);
}

void history_destroy(void *history) {
    free(((history_t *)history)->failure);
    free(history);
}

void job_pass_need(broker_t *broker, job_t *job, need_t need) {
    history_t *history = &job->history;
    if (history->failure || history->losses || history->wants_empty || history->diverged) {
        history_t *kept = memory_new(1, sizeof *kept);
        *kept = *history;
        history->failure = NULL;
        table_put(broker->histories, history_key(broker, job), kept,
                  sizeof *kept + slice_of(kept->failure).size);
    }
    broker->counters.needs++;
    answer(broker, job, (result_t){.need = need});
}

void job_ask_client(broker_t *broker, job_t *job) {
    bool has_path = job->item->op == OP_LOAD || digest_is_set(&job->item->origin);
    job_pass_need(broker, job, has_path ? NEED_SOURCES : NEED_PATH);
}

static void recall_history(broker_t *broker, job_t *job) {
    history_t *kept = digest_is_set(&job->item->origin)
                          ? table_take(broker->histories, history_key(broker, job))
                          : NULL;
    job->history = kept ? *kept : (history_t){.stop = job->item->actions.count};
    free(kept);
}

void job_stop_at(job_t *job, size_t index, slice_t why) {
    free(job->history.failure);
    job->history.failure = text_copy(why);
    job->history.stop = index;
}

void job_rewind(broker_t *broker, job_t *job) {
    stop_leading(broker, job);
    free(job->history.failure);
    job->history.failure = NULL;
    job->history.stop = job->item->actions.count;
    job->done = 0;
}

static void walk_cache(broker_t *broker, job_t *job) {
    sequence_recall(broker, job);
    while (job->done < job->history.stop) {
        const digest_t *state = chain_last(job);
        slice_t action = job->item->actions.at[job->done];
        const step_t *step = cache_step(&broker->cache, state, action);
        if (!step) {
            const char *why =
                cache_failure(&broker->cache, state, action, job->item, broker->now_ms);
            if (why) {
                job_stop_at(job, job->done, slice_of(why));
            }
            return;
        }
        job->steps[job->done++] = *step;
    }
}

bool job_known_values(broker_t *broker, const job_t *job, value_t values[WIRE_MAX_SPACES]) {
    bool all = true;
    size_t bytes = 0;
    for (size_t i = 0; i < job->item->observe.count; i++) {
        query_t query = item_query(job->item, i);
        if (query.space == SPACE_INSTRUCTIONS && job->done > 0) {
            int64_t count = (int64_t)job->steps[job->done - 1].instructions;
            values[i] = (value_t){.kind = VALUE_INTEGER, .integer = count};
            continue;
        }
        const value_t *known = cache_value(&broker->cache, chain_last(job), query);
        bytes += known ? known->data.size : 0;
        bool usable = known && bytes <= WIRE_MAX_PAYLOAD_BYTES;
        values[i] = usable ? *known : (value_t){0};
        all = all && usable;
    }
    return all;
}

static bool answer_from_cache(broker_t *broker, job_t *job) {
    if (job->item->op == OP_LOAD) {
        const result_t *known = cache_load(&broker->cache, job->item);
        if (known) {
            job_finish(broker, job, *known);
        }
        return known != NULL;
    }
    value_t values[WIRE_MAX_SPACES];
    const order_t *order = &job->item->run;
    bool ordered = order->mode != MODE_NONE && !job->history.failure;
    bool same = ordered && digest_equal(&order->rival, chain_last(job));
    if (job->done < job->history.stop || ordered != same ||
        !job_known_values(broker, job, values)) {
        return false;
    }
    job_finish_steps(broker, job, values, same ? &(trial_t){.same_binary = true} : NULL);
    return true;
}

// Returns true if the job now follows another. If not, others may follow it.
static bool join(broker_t *broker, job_t *job) {
    if (broker->options.cache_bytes == 0 || job->join_key.data || !item_is_shareable(job->item)) {
        return false;
    }
    broker->key.size = 0;
    item_describe(job->item, chain_last(job), job->done, &broker->key);
    slice_t key = buffer_slice(&broker->key);
    job_t *leader = table_get(broker->leaders, key);
    if (!leader) {
        job->join_key = (slice_t){text_copy(key), key.size};
        table_put(broker->leaders, key, job, 0);
        return false;
    }
    list_append(&leader->followers, &job->node);
    broker->counters.joined++;
    // One client's step must not wait at the far end of another's batch.
    list_t *queue = &leader->client->client.ready;
    if (leader->client != job->client && leader->node.list == queue) {
        list_prepend(queue, &leader->node);
    }
    return true;
}

// Returns true if the job now waits for the cache on disk, which it does at most once.
static bool wait_for_disk(broker_t *broker, job_t *job) {
    persist_t *persist = &broker->persist;
    if (!uses_disk(broker) || persist->suspended || job->lookup || job->history.diverged) {
        return false;
    }
    if (persist->unasked.count + persist->asked.count == 0) {
        persist->heard_ms = broker->now_ms;
    }
    job->lookup = ++persist->last_lookup;
    list_append(&persist->unasked, &job->node);
    return true;
}

bool job_advance(broker_t *broker, job_t *job) {
    walk_cache(broker, job);
    if (answer_from_cache(broker, job) || join(broker, job) || wait_for_disk(broker, job)) {
        return false;
    }
    if (job->item->op == OP_LOAD && !item_has_sources(job->item)) {
        job_ask_client(broker, job);
        return false;
    }
    return true;
}

void job_start(broker_t *broker, job_t *job) {
    peer_t *client = job->client;
    if (outbox_is_backed_up(client) || job_advance(broker, job)) {
        list_append(&client->client.ready, &job->node);
        give_turn(broker, &client->client);
    }
}

static status_t check_credit(broker_t *broker, const client_t *client, err_t *err) {
    if (client->jobs.count < WIRE_MAX_ITEMS && client->request_bytes <= WIRE_CREDIT_BYTES) {
        return OPTFLEET_OK;
    }
    broker->counters.overloads++;
    return err_set(err, OPTFLEET_OVERLOADED,
                   "a client may have %d items and %zu MiB of requests unanswered; wait for "
                   "replies before sending more",
                   WIRE_MAX_ITEMS, WIRE_CREDIT_BYTES / MIB);
}

static status_t admit(broker_t *broker, peer_t *client, request_t *request, const item_t *item,
                      err_t *err) {
    job_cancel(broker, client, item->id);
    TRY(check_credit(broker, &client->client, err));
    TRY(item_check(item, err));
    job_t *job = memory_new(1, job_bytes(item));
    broker->jobs++;
    client->client.request_bytes += job_bytes(item);
    job->client = client;
    job->request = request;
    job->item = item;
    request->users++;
    list_append(&client->client.jobs, &job->of_client);
    table_put(client->client.by_id, TABLE_KEY(item->id), job, 0);
    recall_history(broker, job);

    walk_cache(broker, job);
    if (item_check_content(item, job->done, err) != OPTFLEET_OK) {
        job_fail(broker, job, err);
    } else {
        job_start(broker, job);
    }
    return OPTFLEET_OK;
}

void job_admit_all(broker_t *broker, peer_t *client, packet_t *packet) {
    request_t *request = memory_new(1, sizeof *request);
    *request = (request_t){.packet = packet_retain(packet),
                           .bytes = packet->bytes.size + arena_bytes(&packet->arena),
                           .users = 1};
    client->client.request_bytes += request->bytes;
    broker->counters.items += packet->message.items.count;
    for (size_t i = 0; i < packet->message.items.count; i++) {
        const item_t *item = &packet->message.items.at[i];
        err_t err;
        if (admit(broker, client, request, item, &err) != OPTFLEET_OK) {
            result_t result = {
                .id = item->id, .error = err.status, .message = slice_of(err.message)};
            outbox_result(broker, client, &result);
        }
    }
    release_request(client, request);
}
