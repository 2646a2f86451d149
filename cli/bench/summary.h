// The rows of many results, pooled by name and by whether they were cached.
#ifndef CLI_BENCH_SUMMARY_H
#define CLI_BENCH_SUMMARY_H

#include "client/util/statistics.h"
#include "common/base/table.h"

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
    char *label; // "reset (cached)"
    double *samples;
    size_t count;
    size_t capacity;
    uint64_t failures;
    char *message; // of the first failure, or null
} series_t;

// All zeroes is an empty one.
typedef struct {
    series_t *series;
    size_t count;
    size_t capacity;
    uint64_t programs;
    uint64_t skipped;
    table_t *subjects;    // each program that was measured, with its environment and seed
    uint64_t subject_sum; // of their digests, so equal for equal sets
} summary_t;

// Returns false if `result` is not one.
bool summary_add(summary_t *summary, const cJSON *result);

// Adds a file of results, or every *.jsonl in a folder.
status_t summary_read(summary_t *summary, const char *path, err_t *err);

const series_t *summary_find(const summary_t *summary, const char *label);
void summary_print(const summary_t *summary, bool json);
void summary_release(summary_t *summary);

// Such as "1.25 ms", or "-" for NaN.
typedef struct {
    char text[24];
} duration_t;
duration_t duration_of(double seconds);

#endif
