#include "broker/core/report.h"

#include "broker/core/mail.h"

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
    COUNTER(logs_relayed), COUNTER(logs_dropped),
};

static void add_count(cJSON *object, const char *name, uint64_t count) {
    cJSON_AddNumberToObject(object, name, (double)count);
}

static void add_text(cJSON *object, const char *name, slice_t text) {
    char *copy = text_copy(text);
    text_make_line(copy);
    cJSON_AddItemToObject(object, name, text.size ? cJSON_CreateString(copy) : cJSON_CreateNull());
    free(copy);
}

static cJSON *describe_process(uint64_t pid, slice_t host) {
    cJSON *process = cJSON_CreateObject();
    add_count(process, "pid", pid);
    add_text(process, "host", host);
    return process;
}

static cJSON *describe_peer(const peer_t *peer) {
    cJSON *json = describe_process(peer->pid, peer->host);
    add_text(json, "name", peer->name);
    if (peer->role == ROLE_WORKER) {
        const worker_t *worker = &peer->worker;
        add_count(json, "supervisor_pid", peer->supervisor_pid);
        add_count(json, "items",
                  worker->planned.count + worker->fetching.count + worker->sent.count);
        add_count(json, "answered", worker->answered);
        cJSON_AddBoolToObject(json, "stalled", worker->condition == WORKER_STALLED);
    } else if (peer->role == ROLE_CLIENT) {
        add_count(json, "items", peer->client.jobs.count);
    }
    return json;
}

static void add_peers(broker_t *broker, cJSON *report) {
    cJSON_AddItemToObject(report, "broker",
                          describe_process(broker->options.pid, slice_of(broker->options.host)));
    cJSON_AddItemToObject(report, "logger",
                          broker->logger ? describe_peer(broker->logger) : cJSON_CreateNull());
    cJSON *workers = cJSON_AddArrayToObject(report, "workers");
    cJSON *clients = cJSON_AddArrayToObject(report, "clients");
    size_t unanswered = 0;
    LIST_EACH (node, &broker->peers) {
        const peer_t *peer = LIST_OWNER(node, peer_t, node);
        if (peer->role == ROLE_CLIENT) {
            cJSON_AddItemToArray(clients, describe_peer(peer));
            unanswered += peer->client.jobs.count;
        } else if (worker_find(broker, peer->serial)) {
            cJSON_AddItemToArray(workers, describe_peer(peer));
        }
    }
    cJSON *queue = cJSON_AddObjectToObject(report, "queue");
    add_count(queue, "waiting", unanswered - table_count(broker->tickets));
    add_count(queue, "running", table_count(broker->tickets));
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
    if (!broker->had_worker || !slice_starts_with(slice_of(broker->fingerprint), "LLVM ")) {
        return (slice_t){0};
    }
    const char *version = broker->fingerprint + strlen("LLVM ");
    return (slice_t){version, strspn(version, "0123456789.")};
}

void report_send(broker_t *broker, slice_t route) {
    const broker_options_t *options = &broker->options;
    cJSON *report = memory_check(cJSON_CreateObject());
    add_text(report, "llvm_version", llvm_version(broker));
    add_text(report, "fingerprint", slice_of(broker->fingerprint));
    cJSON_AddBoolToObject(report, "logging", options->logging);
    add_count(report, "uptime_ms", (uint64_t)broker->now_ms);
    add_peers(broker, report);
    cJSON *cache = add_table(report, "cache", broker->cache.table, options->cache_bytes);
    add_count(cache, "hits", broker->counters.hits);
    add_count(cache, "misses", broker->counters.misses);
    add_table(report, "directory", broker->directory, options->directory_bytes);
    add_table(report, "blobs", broker->blobs, options->blob_bytes);
    cJSON *counters = cJSON_AddObjectToObject(report, "counters");
    for (size_t i = 0; i < COUNT_OF(COUNTERS); i++) {
        uint64_t count = 0;
        memcpy(&count, (const char *)&broker->counters + COUNTERS[i].offset, sizeof count);
        add_count(counters, COUNTERS[i].name, count);
    }
    mail_send(broker, route, &(message_t){.type = MESSAGE_REPORT, .report = report});
    cJSON_Delete(report);
}
