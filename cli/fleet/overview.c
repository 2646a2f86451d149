#include "cli/fleet/overview.h"

#include "cli/json.h"
#include "common/base/memory.h"

#include <math.h>
#include <stdio.h>

enum { SHOWN_FAILURES = 5, OTHER_LINES = 11 };

static const cJSON *part(const cJSON *object, const char *key) {
    return cJSON_GetObjectItem(object, key);
}

static const char *text_at(const cJSON *object, const char *key, const char *fallback) {
    const char *text = cJSON_GetStringValue(part(object, key));
    return text ? text : fallback;
}

// A count that went down is that of a broker that was started again.
static double growth(const cJSON *report, const cJSON *before, const char *object,
                     const char *key) {
    double now = json_number(part(report, object), key);
    double then = json_number(part(before, object), key);
    return now >= then ? now - then : now;
}

void overview_add_rates(cJSON *report, const cJSON *before, double seconds) {
    double hits = growth(report, before, "cache", "hits");
    double steps = hits + growth(report, before, "cache", "misses");
    cJSON *rates = cJSON_AddObjectToObject(report, "rates");
    cJSON_AddNumberToObject(rates, "steps_per_second", steps / seconds);
    cJSON_AddNumberToObject(rates, "rows_per_second",
                            growth(report, before, "counters", "rows_saved") / seconds);
    cJSON_AddItemToObject(rates, "hit_rate",
                          steps > 0 ? cJSON_CreateNumber(hits / steps) : cJSON_CreateNull());
}

static void print_process(const char *role, const cJSON *process) {
    if (cJSON_IsObject(process)) {
        printf("%-8s pid %.0f on %s", role, json_number(process, "pid"),
               text_at(process, "host", "unknown"));
    } else {
        printf("%-8s none", role);
    }
}

static void print_broker(const cJSON *report) {
    print_process("broker", part(report, "broker"));
    printf(", up %.0f s, %d clients\n", json_number(report, "uptime_ms") / 1000,
           cJSON_GetArraySize(part(report, "clients")));
    print_process("logger", part(report, "logger"));
    if (cJSON_IsTrue(part(report, "logging"))) {
        const cJSON *log = part(report, "log");
        printf(", %.0f rows and %.1f s behind", json_number(log, "lag_rows"),
               json_number(log, "lag_ms") / 1000);
    }
    putchar('\n');
}

static void print_disk_cache(const cJSON *disk) {
    if (json_number(disk, "limit_bytes") > 0) {
        const char *problem = text_at(disk, "problem", "");
        printf("%-8s %.0f found, %.0f saved, %.0f dropped, %.0f damaged, %.1f of %.0f MiB%s%s\n",
               "disk", json_number(disk, "found"), json_number(disk, "saved"),
               json_number(disk, "dropped"), json_number(disk, "damaged"),
               json_number(disk, "bytes") / MIB, json_number(disk, "limit_bytes") / MIB,
               *problem ? "; " : "", problem);
    }
}

static void print_load(const cJSON *report) {
    const cJSON *rates = part(report, "rates");
    const cJSON *cache = part(report, "cache");
    const cJSON *queue = part(report, "queue");
    if (rates) {
        printf("%-8s %.0f steps/s, %.0f%% from the cache, %.0f rows/s\n", "speed",
               json_number(rates, "steps_per_second"),
               100 * fmax(json_number(rates, "hit_rate"), 0),
               json_number(rates, "rows_per_second"));
    }
    printf("%-8s %.0f hits, %.0f misses, %.1f MiB\n", "cache", json_number(cache, "hits"),
           json_number(cache, "misses"), json_number(cache, "bytes") / MIB);
    print_disk_cache(part(report, "disk_cache"));
    printf("%-8s %.0f waiting, %.0f at %d workers\n", "queue", json_number(queue, "waiting"),
           json_number(queue, "running"), cJSON_GetArraySize(part(report, "workers")));
}

static void print_worker(const cJSON *worker) {
    print_process("worker", worker);
    printf(", %.0f MiB, %s", json_number(worker, "resident_bytes") / MIB,
           cJSON_IsTrue(part(worker, "draining")) ? "draining, " : "");
    const char *job = text_at(worker, "job", NULL);
    if (job) {
        printf("%.0f items, %.1f s in %.40s\n", json_number(worker, "items"),
               json_number(worker, "job_ms") / 1000, job);
    } else {
        puts("idle");
    }
}

static void print_failure(const cJSON *failure) {
    const char *action = text_at(failure, "action", "");
    printf("%-8s %.0f s ago on %s: %.40s%s%s\n", "failure", json_number(failure, "age_ms") / 1000,
           text_at(failure, "host", "unknown"), action, *action ? ": " : "",
           text_at(failure, "message", ""));
}

void overview_print(const cJSON *report, size_t most_lines) {
    const cJSON *each = NULL;
    size_t lines = OTHER_LINES;
    printf("%-8s %s\n", "fleet", text_at(report, "fingerprint", "unknown"));
    if (!part(report, "shards")) {
        print_broker(report);
    }
    cJSON_ArrayForEach(each, part(report, "shards")) {
        print_broker(each);
        lines += 2;
    }
    print_load(report);
    size_t failures = 0;
    cJSON_ArrayForEach(each, part(report, "failures")) {
        if (failures++ < SHOWN_FAILURES) {
            print_failure(each);
            lines++;
        }
    }
    size_t hidden = 0;
    cJSON_ArrayForEach(each, part(report, "workers")) {
        if (lines++ < most_lines) {
            print_worker(each);
        } else {
            hidden++;
        }
    }
    if (hidden > 0) {
        printf("%-8s and %zu more\n", "worker", hidden);
    }
}
