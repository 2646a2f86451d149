// A search's results as one HTML page, with no scripts and nothing to fetch.
#ifndef CLI_SEARCH_REPORT_H
#define CLI_SEARCH_REPORT_H

#include "cli/search/result.h"

// `failures` are objects with a benchmark and a message.
void report_write(const cJSON *results, const cJSON *failures, const char *objective,
                  buffer_t *page);

#endif
