#include "cli/bench/bench_result.h"

#include "cli/json.h"
#include "common/os/clock.h"

cJSON *bench_result_new(const char *benchmark) {
    cJSON *result = cJSON_CreateObject();
    cJSON_AddItemToObject(result, "benchmark", json_of_slice(slice_of(benchmark)));
    cJSON_AddArrayToObject(result, "rows");
    return result;
}

cJSON *bench_result_row(cJSON *result, const char *name, bool cached) {
    cJSON *rows = cJSON_GetObjectItem(result, "rows");
    for (cJSON *row = rows->child; row; row = row->next) {
        if (strcmp(cJSON_GetObjectItem(row, "name")->valuestring, name) == 0 &&
            (bool)cJSON_IsTrue(cJSON_GetObjectItem(row, "cached")) == cached) {
            return row;
        }
    }
    cJSON *row = cJSON_CreateObject();
    cJSON_AddStringToObject(row, "name", name);
    cJSON_AddBoolToObject(row, "cached", cached);
    cJSON_AddNumberToObject(row, "failures", 0);
    cJSON_AddArrayToObject(row, "samples");
    cJSON_AddItemToArray(rows, row);
    return row;
}

void bench_result_sample(cJSON *row, int64_t start_ns, uint64_t operations) {
    double seconds = (double)(clock_read_ns(CLOCK_MONOTONIC) - start_ns) / 1e9;
    cJSON_AddItemToArray(cJSON_GetObjectItem(row, "samples"),
                         cJSON_CreateNumber(seconds / (double)operations));
}

void bench_result_fail(cJSON *row, const char *message) {
    cJSON *failures = cJSON_GetObjectItem(row, "failures");
    if (failures->valuedouble == 0) {
        cJSON_AddItemToObject(row, "message", json_of_slice(slice_of(message)));
    }
    cJSON_SetNumberHelper(failures, failures->valuedouble + 1);
}
