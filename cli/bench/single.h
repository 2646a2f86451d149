// The rows that time one environment. Each call adds its rows to the program's result.
#ifndef CLI_BENCH_SINGLE_H
#define CLI_BENCH_SINGLE_H

#include "cli/bench/bench_context.h"

status_t single_init(bench_context_t *bench, err_t *err);
status_t single_reset(bench_context_t *bench, err_t *err);
status_t single_step(bench_context_t *bench, err_t *err);
status_t single_observations(bench_context_t *bench, err_t *err);

#endif
