// Exports with a row for each transition.
#ifndef CLI_LOG_ROWS_H
#define CLI_LOG_ROWS_H

#include "cli/log/export.h"

status_t export_rows(export_t *export, format_t format, err_t *err);
status_t export_numpy(export_t *export, err_t *err);

#endif
