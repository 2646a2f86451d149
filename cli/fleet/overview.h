// A status report as text for people.
#ifndef CLI_FLEET_OVERVIEW_H
#define CLI_FLEET_OVERVIEW_H

#include <cjson/cJSON.h>
#include <stddef.h>

// Adds `rates` to a report: what has happened per second since `before`, `seconds` ago.
void overview_add_rates(cJSON *report, const cJSON *before, double seconds);

// Leaves workers out to stay within `most_lines`.
void overview_print(const cJSON *report, size_t most_lines);

#endif
