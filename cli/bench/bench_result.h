// What one program gave: a line of JSON whose rows each keep their raw samples, in seconds.
// The Python benchmarks write the same lines. docs/reference/benchmarks.md has the format.
#ifndef CLI_BENCH_BENCH_RESULT_H
#define CLI_BENCH_BENCH_RESULT_H

#include <cjson/cJSON.h>
#include <stdbool.h>
#include <stdint.h>

cJSON *bench_result_new(const char *benchmark);

// Finds or adds a row, which the result owns.
cJSON *bench_result_row(cJSON *result, const char *name, bool cached);

// The sample is the time since `start_ns` on the monotonic clock, divided by `operations`.
void bench_result_sample(cJSON *row, int64_t start_ns, uint64_t operations);

// Counts a failure, and keeps the message of the first.
void bench_result_fail(cJSON *row, const char *message);

#endif
