// A status report in Prometheus's text format.
#ifndef BROKER_METRICS_H
#define BROKER_METRICS_H

#include "common/base/memory.h"

#include <cjson/cJSON.h>

void metrics_write(const cJSON *report, buffer_t *text);

// Workers that take new work, or will once their present item ends.
size_t metrics_serving_workers(const cJSON *report);

#endif
