#include "broker/metrics.h"

// A name that ends in _total is a counter, and one in _seconds is read from milliseconds.
static const struct {
    const char *name;
    const char *object; // in the report; null for its top
    const char *key;
    const char *help;
} METRICS[] = {
    {"uptime_seconds", NULL, "uptime_ms", "Time since the broker started."},
    {"queue_waiting", "queue", "waiting", "Items that wait at the broker."},
    {"queue_running", "queue", "running", "Items running or queued at workers."},
    {"cache_hits_total", "cache", "hits", "Steps from the cache or from an identical request."},
    {"cache_misses_total", "cache", "misses", "Steps that went to a worker."},
    {"cache_entries", "cache", "entries", "Results in the cache."},
    {"cache_bytes", "cache", "bytes", "Size of the cache."},
    {"cache_limit_bytes", "cache", "limit_bytes", "Limit of the cache."},
    {"disk_cache_bytes", "disk_cache", "bytes", "Size of the cache on disk."},
    {"disk_cache_found_total", "disk_cache", "found", "Results read from disk."},
    {"disk_cache_saved_total", "disk_cache", "saved", "Results written to disk."},
    {"disk_cache_dropped_total", "disk_cache", "dropped", "Results that could not be written."},
    {"disk_cache_damaged_total", "disk_cache", "damaged", "Times that a damaged file was found."},
    {"log_lag_rows", "log", "lag_rows", "Rows that clients have sent and are not yet committed."},
    {"log_lag_seconds", "log", "lag_ms", "Longest that a client has waited for a commit."},
    {"log_rows_total", "counters", "rows_saved", "Rows committed."},
    {"items_total", "counters", "items", "Items received from clients."},
    {"items_abandoned_total", "counters", "abandoned", "Items dropped when their client left."},
    {"failures_total", "counters", "failures", "Failed passes and ended job processes."},
    {"worker_deaths_total", "counters", "deaths", "Job processes that ended or were lost."},
    {"retries_total", "counters", "retries", "Items run again after a death."},
    {"stalls_total", "counters", "stalls", "Times that a worker was passed over for being slow."},
    {"moves_total", "counters", "moves", "Items moved to another worker."},
    {"fetches_total", "counters", "fetches", "States copied between workers."},
    {"needs_total", "counters", "needs", "Times that a client was asked for a path or sources."},
    {"divergences_total", "counters", "divergences", "Replays that reached another state."},
    {"overloads_total", "counters", "overloads", "Items refused for lack of credit."},
    {"refusals_total", "counters", "refusals", "Hellos and frames refused."},
};

static void write_metric(buffer_t *text, const char *name, const char *help, double value) {
    buffer_print(text, "# HELP optfleet_%s %s\n# TYPE optfleet_%s %s\noptfleet_%s %.15g\n", name,
                 help, name, text_ends_with(name, "_total") ? "counter" : "gauge", name, value);
}

// Sums or counts, not a series per worker: a fleet has thousands, with new names after each
// restart.
static double sum_workers(const cJSON *report, const char *key) {
    double sum = 0;
    const cJSON *worker = NULL;
    cJSON_ArrayForEach(worker, cJSON_GetObjectItem(report, "workers")) {
        const cJSON *value = cJSON_GetObjectItem(worker, key);
        sum += cJSON_IsNumber(value) ? value->valuedouble : cJSON_IsTrue(value);
    }
    return sum;
}

size_t metrics_serving_workers(const cJSON *report) {
    return (size_t)(cJSON_GetArraySize(cJSON_GetObjectItem(report, "workers")) -
                    sum_workers(report, "draining"));
}

void metrics_write(const cJSON *report, buffer_t *text) {
    for (size_t i = 0; i < COUNT_OF(METRICS); i++) {
        const char *object = METRICS[i].object;
        const cJSON *parent = object ? cJSON_GetObjectItem(report, object) : report;
        double value = cJSON_GetNumberValue(cJSON_GetObjectItem(parent, METRICS[i].key));
        write_metric(text, METRICS[i].name, METRICS[i].help,
                     text_ends_with(METRICS[i].name, "_seconds") ? value / 1000 : value);
    }
    write_metric(text, "workers", "Job processes that are not draining.",
                 (double)metrics_serving_workers(report));
    write_metric(text, "workers_draining", "Job processes that are about to leave.",
                 sum_workers(report, "draining"));
    write_metric(text, "workers_stalled", "Job processes that are long in one item.",
                 sum_workers(report, "stalled"));
    write_metric(text, "workers_resident_bytes", "Memory of all job processes.",
                 sum_workers(report, "resident_bytes"));
    write_metric(text, "clients", "Connected clients.",
                 cJSON_GetArraySize(cJSON_GetObjectItem(report, "clients")));
    write_metric(text, "logger_up", "1 while a logger is connected.",
                 cJSON_IsObject(cJSON_GetObjectItem(report, "logger")));
}
