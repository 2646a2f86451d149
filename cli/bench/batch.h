// Many environments that step together: their rate, and the fleet's CPU beside the bare passes'.
#ifndef CLI_BENCH_BATCH_H
#define CLI_BENCH_BATCH_H

#include "cli/bench/bench_context.h"

// Adds two rows to the program's result, and the medians of its runs as keys of their own.
status_t batch_measure(bench_context_t *bench, err_t *err);

// Prints those medians, if the result has them.
void batch_print(const cJSON *result);

#endif
