// Exports with a line for each program or episode.
#ifndef CLI_LOG_BEST_H
#define CLI_LOG_BEST_H

#include "cli/log/export.h"

status_t export_best(export_t *export, err_t *err);
status_t export_results(export_t *export, err_t *err);

#endif
