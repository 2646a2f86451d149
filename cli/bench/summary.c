#include "cli/bench/summary.h"

#include "cli/json.h"
#include "client/util/path.h"
#include "common/base/digest.h"
#include "common/os/file.h"

#include <dirent.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum { MOST_FILE_MIB = 1024, MOST_SERIES = 4096 };

duration_t duration_of(double seconds) {
    static const char *const UNITS[] = {"s", "ms", "us", "ns"};
    duration_t duration = {"-"};
    size_t unit = 0;
    for (; seconds < 0.9995 && unit + 1 < COUNT_OF(UNITS); unit++) {
        seconds *= 1000;
    }
    if (!isnan(seconds)) {
        text_print(duration.text, sizeof duration.text, "%.3g %s", seconds, UNITS[unit]);
    }
    return duration;
}

static size_t index_of(const summary_t *summary, const char *label) {
    size_t i = 0;
    while (i < summary->count && strcmp(summary->series[i].label, label) != 0) {
        i++;
    }
    return i;
}

const series_t *summary_find(const summary_t *summary, const char *label) {
    size_t i = index_of(summary, label);
    return i < summary->count ? &summary->series[i] : NULL;
}

static series_t *series_for(summary_t *summary, const char *name, const cJSON *cached) {
    const char *suffix = cJSON_IsTrue(cached) ? " (cached)" : " (uncached)";
    char *label = text_format("%s%s", name, cJSON_IsBool(cached) ? suffix : "");
    text_make_line(label);
    size_t i = index_of(summary, label);
    if (i < summary->count) {
        free(label);
    } else {
        summary->series = memory_grow(summary->series, &summary->capacity, i + 1, sizeof(series_t));
        summary->series[summary->count++] = (series_t){.label = label};
    }
    return &summary->series[i];
}

static bool is_amount(const cJSON *number) {
    return cJSON_IsNumber(number) && number->valuedouble >= 0 && number->valuedouble < 1e15;
}

static bool add_row(summary_t *summary, const cJSON *row) {
    const char *name = cJSON_GetStringValue(cJSON_GetObjectItem(row, "name"));
    const char *message = cJSON_GetStringValue(cJSON_GetObjectItem(row, "message"));
    const cJSON *samples = cJSON_GetObjectItem(row, "samples");
    const cJSON *failures = cJSON_GetObjectItem(row, "failures");
    if (!name || !cJSON_IsArray(samples) || !is_amount(failures) || summary->count > MOST_SERIES) {
        return false;
    }
    series_t *series = series_for(summary, name, cJSON_GetObjectItem(row, "cached"));
    series->failures += (uint64_t)failures->valuedouble;
    if (message && !series->message) {
        series->message = text_copy(slice_of(message));
        text_make_line(series->message);
    }
    for (const cJSON *sample = samples->child; sample; sample = sample->next) {
        if (!is_amount(sample)) {
            return false;
        }
        series->samples =
            memory_grow(series->samples, &series->capacity, series->count + 1, sizeof(double));
        series->samples[series->count++] = sample->valuedouble;
    }
    return true;
}

static void add_subject(summary_t *summary, const cJSON *result) {
    const char *program = cJSON_GetStringValue(cJSON_GetObjectItem(result, "benchmark"));
    const char *env = cJSON_GetStringValue(cJSON_GetObjectItem(result, "env"));
    SCOPED_TEXT subject = text_format("%s %g %s", env ? env : "", json_number(result, "seed"),
                                      program ? program : "");
    summary->subjects = summary->subjects ? summary->subjects : table_new(TABLE_UNLIMITED, NULL);
    if (!table_get(summary->subjects, slice_of(subject))) {
        uint64_t number = 0;
        memcpy(&number, digest_of(slice_of(subject)).bytes, sizeof number);
        summary->subject_sum += number;
        table_put(summary->subjects, slice_of(subject), summary, 0);
    }
}

bool summary_add(summary_t *summary, const cJSON *result) {
    const cJSON *rows = cJSON_GetObjectItem(result, "rows");
    if (!cJSON_IsArray(rows)) {
        return false;
    }
    summary->programs++;
    if (cJSON_HasObjectItem(result, "skipped")) {
        summary->skipped++;
    } else {
        add_subject(summary, result);
    }
    const cJSON *row = rows->child;
    while (row && add_row(summary, row)) {
        row = row->next;
    }
    return !row;
}

static status_t read_file(summary_t *summary, const char *path, err_t *err) {
    SCOPED_BUFFER content = {0};
    status_t status = file_read(path, MOST_FILE_MIB * MIB, &content, err);
    char *rest = content.data;
    for (size_t number = 1; rest && *rest && status == OPTFLEET_OK; number++) {
        cJSON *result = cJSON_Parse(strsep(&rest, "\n"));
        if (!summary_add(summary, result)) {
            status = err_set(err, OPTFLEET_BAD_ARGUMENT,
                             "%s:%zu is not a benchmark's result; give what --outdir wrote", path,
                             number);
        }
        cJSON_Delete(result);
    }
    return status;
}

static int is_results(const struct dirent *entry) {
    return text_ends_with(entry->d_name, ".jsonl");
}

static status_t read_folder(summary_t *summary, const char *folder, err_t *err) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_results, alphasort);
    status_t status = OPTFLEET_OK;
    for (int i = 0; i < count; i++) {
        SCOPED_TEXT path = text_format("%s/%s", folder, entries[i]->d_name);
        status = status == OPTFLEET_OK ? read_file(summary, path, err) : status;
        free(entries[i]);
    }
    free((void *)entries);
    return status;
}

status_t summary_read(summary_t *summary, const char *path, err_t *err) {
    uint64_t before = summary->programs;
    TRY((path_is_folder(path) ? read_folder : read_file)(summary, path, err));
    if (summary->programs == before) {
        return err_set(err, OPTFLEET_NOT_FOUND,
                       "%s holds no results; make some with 'optfleet bench run --outdir'", path);
    }
    return OPTFLEET_OK;
}

static void print_table(const summary_t *summary) {
    printf("%-36s %7s %10s %10s %10s %9s\n", "name", "n", "p50", "p99", "mean", "failures");
    for (size_t i = 0; i < summary->count; i++) {
        const series_t *at = &summary->series[i];
        printf("%-36s %7zu %10s %10s %10s %9" PRIu64 "\n", at->label, at->count,
               duration_of(statistics_quantile(at->samples, at->count, 0.5)).text,
               duration_of(statistics_quantile(at->samples, at->count, 0.99)).text,
               duration_of(statistics_mean(at->samples, at->count)).text, at->failures);
    }
    for (size_t i = 0; i < summary->count; i++) {
        if (summary->series[i].message) {
            printf("%s first failed with: %s\n", summary->series[i].label,
                   summary->series[i].message);
        }
    }
    printf("programs: %" PRIu64 " measured, %" PRIu64 " skipped\n",
           summary->programs - summary->skipped, summary->skipped);
}

void summary_print(const summary_t *summary, bool json) {
    if (!json) {
        print_table(summary);
        return;
    }
    cJSON *object = cJSON_CreateObject();
    cJSON_AddNumberToObject(object, "measured", (double)(summary->programs - summary->skipped));
    cJSON_AddNumberToObject(object, "skipped", (double)summary->skipped);
    cJSON *rows = cJSON_AddObjectToObject(object, "rows");
    for (size_t i = 0; i < summary->count; i++) {
        const series_t *at = &summary->series[i];
        cJSON *row = cJSON_AddObjectToObject(rows, at->label);
        cJSON_AddNumberToObject(row, "n", (double)at->count);
        cJSON_AddNumberToObject(row, "p50", statistics_quantile(at->samples, at->count, 0.5));
        cJSON_AddNumberToObject(row, "p99", statistics_quantile(at->samples, at->count, 0.99));
        cJSON_AddNumberToObject(row, "mean", statistics_mean(at->samples, at->count));
        cJSON_AddNumberToObject(row, "failures", (double)at->failures);
    }
    json_print(&object);
}

void summary_release(summary_t *summary) {
    for (size_t i = 0; i < summary->count; i++) {
        free(summary->series[i].label);
        free(summary->series[i].samples);
        free(summary->series[i].message);
    }
    free(summary->series);
    table_destroy(&summary->subjects);
    *summary = (summary_t){0};
}
