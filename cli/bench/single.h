// The rows that time one environment. Each call adds its rows to the rig's sheet.
#ifndef CLI_BENCH_SINGLE_H
#define CLI_BENCH_SINGLE_H

#include "cli/bench/rig.h"

status_t single_init(rig_t *rig, err_t *err);
status_t single_reset(rig_t *rig, err_t *err);
status_t single_step(rig_t *rig, err_t *err);
status_t single_observations(rig_t *rig, err_t *err);

#endif
