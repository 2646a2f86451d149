#include "broker/core/report.h"

#include "broker/core/outbox.h"
#include "broker/core/persist.h"

#include <cjson/cJSON.h>

#define COUNTER(name) {#name, offsetof(counters_t, name)}

static const struct {
    const char *name;
    size_t offset;
} COUNTERS[] = {
    COUNTER(items),        COUNTER(joined),       COUNTER(reused_by_workers),
    COUNTER(needs),        COUNTER(fetches),      COUNTER(moves),
    COUNTER(stalls),       COUNTER(deaths),       COUNTER(retries),
    COUNTER(divergences),  COUNTER(overloads),    COUNTER(refusals),
    COUNTER(logs_relayed), COUNTER(logs_dropped), COUNTER(rows_saved),
    COUNTER(failures),     COUNTER(abandoned),
};

static void add_count(cJSON *object, const char *name, uint64_t count) {
    cJSON_AddNumberToObject(object, name, (double)count);
}

static void add_text(cJSON *object, const char *name, slice_t text) {
    SCOPED_TEXT copy = text_copy(text);
    text_make_line(copy);
    cJSON_AddItemToObject(object, name, text.size ? cJSON_CreateString(copy) : cJSON_CreateNull());
}

static cJSON *describe_process(uint64_t pid, slice_t host) {
    cJSON *process = cJSON_CreateObject();
    add_count(process, "pid", pid);
    add_text(process, "host", host);
    return process;
}

// As far as the broker knows: results may be on their way.
static slice_t current_job(const worker_t *worker) {
    if (!worker->sent.first) {
        return (slice_t){0};
    }
    const job_t *job = job_at(worker->sent.first);
    if (job->item->op == OP_LOAD) {
        return slice_of("load");
    }
    return job->done < job->history.stop ? slice_head(job->item->actions.at[job->done], 128)
                                         : slice_of("observe");
}

static uint64_t unsaved_rows(const client_t *client) {
    return client->rows_sent > client->rows_saved ? client->rows_sent - client->rows_saved : 0;
}

static cJSON *describe_peer(const broker_t *broker, const peer_t *peer) {
    cJSON *json = describe_process(peer->pid, peer->host);
    add_text(json, "name", peer->name);
    if (peer->role == ROLE_WORKER) {
        const worker_t *worker = &peer->worker;
        add_count(json, "supervisor_pid", peer->supervisor_pid);
        add_count(json, "items",
                  worker->planned.count + worker->fetching.count + worker->sent.count);
        add_count(json, "answered", worker->answered);
        cJSON_AddBoolToObject(json, "stalled",
                              worker->condition == WORKER_STALLED && !worker->draining);
        cJSON_AddBoolToObject(json, "draining", worker->draining);
        cJSON_AddBoolToObject(json, "timing_only", worker->timing_only);
        add_text(json, "job", current_job(worker));
        add_count(json, "job_ms",
                  worker->sent.first ? (uint64_t)(broker->now_ms - worker->progress_ms) : 0);
        add_count(json, "resident_bytes", peer->resident_bytes);
    } else if (peer->role == ROLE_CLIENT) {
        add_count(json, "items", peer->client.jobs.count);
        add_count(json, "request_bytes", peer->client.request_bytes);
        add_count(json, "unread_bytes", unread_counter_bytes(peer->unread));
    }
    return json;
}

static void add_peers(broker_t *broker, cJSON *report) {
    cJSON_AddItemToObject(report, "broker",
                          describe_process(broker->options.pid, slice_of(broker->options.host)));
    cJSON_AddItemToObject(report, "logger",
                          broker->logger ? describe_peer(broker, broker->logger)
                                         : cJSON_CreateNull());
    cJSON *workers = cJSON_AddArrayToObject(report, "workers");
    cJSON *clients = cJSON_AddArrayToObject(report, "clients");
    size_t unanswered = 0;
    LIST_EACH (node, &broker->peers) {
        const peer_t *peer = LIST_OWNER(node, peer_t, node);
        if (peer->role == ROLE_CLIENT) {
            cJSON_AddItemToArray(clients, describe_peer(broker, peer));
            unanswered += peer->client.jobs.count;
        } else if (worker_find(broker, peer->serial)) {
            cJSON_AddItemToArray(workers, describe_peer(broker, peer));
        }
    }
    cJSON *queue = cJSON_AddObjectToObject(report, "queue");
    add_count(queue, "waiting", unanswered - table_count(broker->tickets));
    add_count(queue, "running", table_count(broker->tickets));
}

static void add_log(const broker_t *broker, cJSON *report) {
    uint64_t rows = 0;
    int64_t since_ms = broker->now_ms;
    LIST_EACH (node, &broker->peers) {
        const client_t *client = &LIST_OWNER(node, peer_t, node)->client;
        rows += unsaved_rows(client);
        if (unsaved_rows(client) > 0 && client->rows_moved_ms < since_ms) {
            since_ms = client->rows_moved_ms;
        }
    }
    cJSON *log = cJSON_AddObjectToObject(report, "log");
    add_count(log, "lag_rows", rows);
    add_count(log, "lag_ms", (uint64_t)(broker->now_ms - since_ms));
}

static void add_failures(const broker_t *broker, cJSON *report) {
    cJSON *failures = cJSON_AddArrayToObject(report, "failures");
    uint64_t count = broker->counters.failures;
    for (uint64_t back = 1; back <= count && back <= RECENT_FAILURES; back++) {
        const failure_t *failure = &broker->failures[(count - back) % RECENT_FAILURES];
        cJSON *json = describe_process(failure->pid, slice_of(failure->host));
        add_count(json, "age_ms", (uint64_t)(broker->now_ms - failure->at_ms));
        add_text(json, "action", slice_of(failure->action));
        add_text(json, "message", slice_of(failure->message));
        cJSON_AddItemToArray(failures, json);
    }
}

static cJSON *add_table(cJSON *report, const char *name, const table_t *table, size_t limit_bytes) {
    cJSON *json = cJSON_AddObjectToObject(report, name);
    add_count(json, "entries", table_count(table));
    add_count(json, "bytes", table_bytes(table));
    add_count(json, "limit_bytes", limit_bytes);
    return json;
}

// A fingerprint starts as in "LLVM 22.1.8+asserts; ".
static slice_t llvm_version(const broker_t *broker) {
    if (!slice_starts_with(slice_of(broker->fingerprint), "LLVM ")) {
        return (slice_t){0};
    }
    const char *version = broker->fingerprint + strlen("LLVM ");
    return (slice_t){version, strspn(version, "0123456789.")};
}

cJSON *broker_report(broker_t *broker) {
    const broker_options_t *options = &broker->options;
    cJSON *report = memory_check(cJSON_CreateObject());
    add_text(report, "llvm_version", llvm_version(broker));
    add_text(report, "fingerprint", slice_of(broker->fingerprint));
    cJSON_AddBoolToObject(report, "logging", options->logging);
    add_count(report, "uptime_ms", (uint64_t)broker->now_ms);
    add_peers(broker, report);
    add_log(broker, report);
    add_failures(broker, report);
    cJSON *cache = add_table(report, "cache", broker->cache.table, options->cache_bytes);
    add_count(cache, "hits", broker->counters.hits);
    add_count(cache, "misses", broker->counters.misses);
    persist_report(broker, report);
    add_table(report, "directory", broker->directory, options->directory_bytes);
    add_table(report, "blobs", broker->blobs, options->blob_bytes);
    cJSON *counters = cJSON_AddObjectToObject(report, "counters");
    for (size_t i = 0; i < COUNT_OF(COUNTERS); i++) {
        uint64_t count = 0;
        memcpy(&count, (const char *)&broker->counters + COUNTERS[i].offset, sizeof count);
        add_count(counters, COUNTERS[i].name, count);
    }
    return report;
}

void report_send(broker_t *broker, slice_t route) {
    cJSON *report = broker_report(broker);
    outbox_send(broker, route, &(message_t){.type = MESSAGE_REPORT, .report = report});
    cJSON_Delete(report);
}
