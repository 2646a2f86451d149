#include "broker/core/persist.h"

#include "broker/core/chain.h"
#include "broker/core/item.h"
#include "broker/core/job.h"
#include "broker/core/sequence.h"

#include <cjson/cJSON.h>

enum { UNSENT_SAVES_MB = 64, LOOKUP_BATCH_BYTES = 32 * 1024 };

// What comes before an observation's data.
typedef struct {
    int64_t kind;
    int64_t integer;
} value_head_t;

// The size of a linked program depends on the linker and the libraries of the worker's host.
static bool is_lasting(query_t query) {
    return !SPACES[query.space].uncacheable && !digest_is_set(&query.manifest);
}

static void set_problem(broker_t *broker, slice_t problem) {
    persist_t *persist = &broker->persist;
    if (persist->mixed ||
        slice_is(slice_head(problem, sizeof persist->problem - 1), persist->problem)) {
        return;
    }
    text_print(persist->problem, sizeof persist->problem, "%.*s", SLICE_ARGS(problem));
    text_make_line(persist->problem);
    if (problem.size > 0 && broker->options.warn) {
        broker->options.warn("disk_cache", persist->problem);
    }
}

void persist_suspend(broker_t *broker, const char *why) {
    persist_t *persist = &broker->persist;
    persist->suspended = true;
    set_problem(broker, slice_of(why));
    while (persist->unasked.last || persist->asked.last) {
        job_requeue(broker,
                    job_at(persist->unasked.last ? persist->unasked.last : persist->asked.last));
    }
}

// The broker's own build is part of it, since that decides the layout of names and values.
static digest_t scope_of(broker_t *broker, const message_t *hello, digest_t generators) {
    const digest_t parts[] = {broker->options.build, hello->build, generators,
                              digest_of(hello->fingerprint)};
    return digest_of(TABLE_KEY(parts));
}

void persist_greet(broker_t *broker, const message_t *hello) {
    persist_t *persist = &broker->persist;
    if (broker->options.disk_bytes == 0 || hello->role != ROLE_WORKER) {
        return;
    }
    digest_t scope = scope_of(broker, hello, (digest_t){0});
    digest_t load_scope = scope_of(broker, hello, hello->generators);
    if (!digest_is_set(&persist->scope)) {
        persist->scope = scope;
        persist->load_scope = load_scope;
    }
    if (!digest_equal(&load_scope, &persist->load_scope)) {
        persist->load_scope = (digest_t){0};
    }
    if (!digest_is_set(&hello->build) || !digest_equal(&scope, &persist->scope)) {
        char why[sizeof persist->problem];
        text_print(why, sizeof why,
                   "the cache on disk is off: the worker on %.*s has another build of optfleet or "
                   "LLVM; give all workers the same, and restart the broker",
                   SLICE_ARGS(slice_head(hello->host, 64)));
        persist_suspend(broker, why);
        persist->mixed = true;
    }
}

static cache_record_t load_record(broker_t *broker, const item_t *item) {
    broker->key.size = 0;
    for (size_t i = 0; i < item->sources.count; i++) {
        buffer_append(&broker->key, &item->sources.at[i].id, sizeof(digest_t));
    }
    return (cache_record_t){.kind = RESULT_LOAD,
                            .scope = broker->persist.load_scope,
                            .state = digest_of(buffer_slice(&broker->key))};
}

// A withdrawal is never dropped. There is at most one for each step that a worker has replayed.
static void save(broker_t *broker, cache_record_t record, slice_t tail) {
    persist_t *persist = &broker->persist;
    if (record.value.size > 0 && persist->saves.size + tail.size > UNSENT_SAVES_MB * MIB) {
        persist->totals.dropped++;
        return;
    }
    record.op = RECORD_SAVE;
    cache_record_write(&persist->saves, record, tail);
}

void persist_step(broker_t *broker, const digest_t *state, slice_t action, const step_t *step) {
    if (uses_disk(broker)) {
        cache_record_t record = {.kind = RESULT_STEP,
                                 .scope = broker->persist.scope,
                                 .state = *state,
                                 .name = action,
                                 .value = step ? TABLE_KEY(*step) : (slice_t){0}};
        save(broker, record, (slice_t){0});
    }
}

void persist_load(broker_t *broker, const item_t *item, const result_t *load) {
    if (!uses_disk(broker) || !digest_is_set(&broker->persist.load_scope)) {
        return;
    }
    cache_record_t record = load_record(broker, item);
    step_t start = {0};
    if (load) {
        start.state = load->state;
        start.instructions = load->instructions;
        record.value = TABLE_KEY(start);
    }
    save(broker, record, load ? load->message : (slice_t){0});
}

void persist_value(broker_t *broker, const digest_t *state, query_t query, const value_t *value) {
    if (uses_disk(broker) && is_lasting(query) && !cache_value(&broker->cache, state, query)) {
        value_head_t head = {value->kind, value->integer};
        cache_record_t record = {.kind = RESULT_VALUE,
                                 .scope = broker->persist.scope,
                                 .state = *state,
                                 .name = TABLE_KEY(query),
                                 .value = TABLE_KEY(head)};
        save(broker, record, value->data);
    }
}

static void write_find(const job_t *job, cache_record_t record, buffer_t *records) {
    record.op = RECORD_FIND;
    record.id = job->lookup;
    cache_record_write(records, record, (slice_t){0});
}

// `actions` lead on from `state`.
static void write_step_finds(broker_t *broker, const job_t *job, const digest_t *state,
                             const slice_t *actions, size_t count, buffer_t *records) {
    cache_record_t record = {.kind = RESULT_STEP, .scope = broker->persist.scope, .state = *state};
    for (size_t i = 0; i < count; i++) {
        record.name = actions[i];
        write_find(job, record, records);
        record.state = (digest_t){0};
    }
    record.kind = RESULT_VALUE;
    for (size_t i = 0; i < job->item->observe.count; i++) {
        query_t query = item_query(job->item, i);
        record.name = TABLE_KEY(query);
        if (is_lasting(query)) {
            write_find(job, record, records);
        }
    }
}

void persist_take(broker_t *broker, buffer_t *records) {
    persist_t *persist = &broker->persist;
    buffer_t empty = *records;
    *records = persist->saves;
    persist->saves = empty;
    size_t most_bytes = records->size + LOOKUP_BATCH_BYTES;
    while (persist->unasked.first && records->size < most_bytes) {
        job_t *job = job_at(persist->unasked.first);
        list_append(&persist->asked, &job->node);
        if (job->item->op == OP_LOAD) {
            write_find(job, load_record(broker, job->item), records);
        } else {
            write_step_finds(broker, job, chain_last(job), job->item->actions.at + job->done,
                             job->history.stop - job->done, records);
        }
        if (job->item->unseen && job->done < job->history.stop) {
            sequence_name_t name = sequence_name(broker, job->item);
            write_step_finds(broker, job, &job->item->state, &TABLE_KEY(name), 1, records);
        }
        cache_record_write(records, (cache_record_t){RECORD_END, .id = job->lookup}, (slice_t){0});
        persist->lookups++;
    }
}

// Copies out the start of a value. Returns the rest, which is absent if the value is too short.
static slice_t split(slice_t value, void *head, size_t head_bytes) {
    if (value.size < head_bytes) {
        return (slice_t){0};
    }
    memcpy(head, value.data, head_bytes);
    return (slice_t){value.data + head_bytes, value.size - head_bytes};
}

// What is in memory stays, since a worker may have corrected it meanwhile.
static void restore(cache_t *cache, const item_t *item, const cache_record_t *record) {
    if (record->kind == RESULT_VALUE) {
        query_t query;
        value_head_t head;
        slice_t data = split(record->value, &head, sizeof head);
        if (data.data && split(record->name, &query, sizeof query).data) {
            cache_add_value(cache, &record->state, query,
                            &(value_t){(value_kind_t)head.kind, head.integer, data});
        }
        return;
    }
    step_t step;
    slice_t notice = split(record->value, &step, sizeof step);
    if (!notice.data) {
        return;
    }
    if (record->kind == RESULT_STEP && !cache_step(cache, &record->state, record->name)) {
        cache_add_step(cache, &record->state, record->name, &step);
    } else if (record->kind == RESULT_LOAD && !cache_load(cache, item)) {
        result_t load = {.state = step.state,
                         .instructions = step.instructions,
                         .message = notice.size ? notice : (slice_t){0}};
        cache_add_load(cache, item, &load);
    }
}

static void note_status(broker_t *broker, const cache_record_t *record) {
    disk_status_t *totals = &broker->persist.totals;
    disk_status_t status = {0};
    split(record->value, &status, sizeof status);
    totals->bytes = status.bytes;
    totals->saved += status.saved;
    totals->dropped += status.dropped;
    totals->damaged += status.damaged;
    set_problem(broker, record->name);
}

void persist_receive(broker_t *broker, const cache_record_t *record) {
    persist_t *persist = &broker->persist;
    persist->heard_ms = broker->now_ms;
    persist->suspended = false;
    // The job of an answer is the first, unless it has been cancelled or has stopped waiting.
    job_t *job = persist->asked.first ? job_at(persist->asked.first) : NULL;
    bool awaited = job && job->lookup == record->id;
    if (record->op == RECORD_STATUS) {
        note_status(broker, record);
    } else if (awaited && record->op == RECORD_FOUND) {
        persist->found++;
        restore(&broker->cache, job->item, record);
    } else if (awaited) {
        list_remove(&job->node);
        job_start(broker, job);
    }
}

void persist_tick(broker_t *broker) {
    const persist_t *persist = &broker->persist;
    if (persist->unasked.count + persist->asked.count > 0 &&
        broker->now_ms - persist->heard_ms >= PERSIST_PATIENCE_MS) {
        persist_suspend(broker, "the cache on disk does not answer; work goes on without it");
    }
}

void persist_report(const broker_t *broker, cJSON *report) {
    const persist_t *persist = &broker->persist;
    const struct {
        const char *name;
        uint64_t count;
    } counts[] = {
        {"bytes", persist->totals.bytes},     {"limit_bytes", broker->options.disk_bytes},
        {"lookups", persist->lookups},        {"found", persist->found},
        {"saved", persist->totals.saved},     {"dropped", persist->totals.dropped},
        {"damaged", persist->totals.damaged},
    };
    cJSON *json = cJSON_AddObjectToObject(report, "disk_cache");
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        cJSON_AddNumberToObject(json, counts[i].name, (double)counts[i].count);
    }
    cJSON_AddItemToObject(json, "problem",
                          persist->problem[0] ? cJSON_CreateString(persist->problem)
                                              : cJSON_CreateNull());
}
