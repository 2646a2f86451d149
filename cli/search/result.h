// One program's result. It is the JSON object that --json prints, so that a result read back from
// a file serves wherever a new one does.
#ifndef CLI_SEARCH_RESULT_H
#define CLI_SEARCH_RESULT_H

#include "cli/json.h"
#include "common/base/memory.h"

// Takes `curve`, an array of [seconds, cost] pairs.
cJSON *result_new(const char *benchmark, const char *objective, const optfleet_env_t *best,
                  const optfleet_progress_t *progress, cJSON **curve);

// Whether an object from a file has all that the functions below read.
bool result_is_whole(const cJSON *result);

const char *result_text(const cJSON *result, const char *key);

// Whether the winner ran, and gave the right output.
bool result_is_checked(const cJSON *result);

// Appends its actions, separated by spaces.
void result_write_actions(const cJSON *result, buffer_t *text);

// Appends its row of CompilerGym's results CSV.
void result_write_csv(const cJSON *result, buffer_t *text);

void result_print(const cJSON *result);

// The lines that end a result of any objective. `work` follows the count of candidates.
void result_print_ending(const cJSON *result, const char *work);

// The geometric mean of baseline / best over an array of results.
double results_mean_ratio(const cJSON *results);

#endif
