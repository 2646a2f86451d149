// Parquet and Arrow exports. C has no small library for them, so the export's JSON Lines go through
// a pipe to Python, whose optfleet._export_arrow writes the file.
#ifndef CLI_LOG_ARROW_H
#define CLI_LOG_ARROW_H

#include "cli/log/export.h"

// Fails, and names the cure, unless $OPTFLEET_PYTHON or python3 has what the conversion needs.
status_t arrow_check(err_t *err);

// Starts the converter on `export->fd`, and puts the pipe to it there. `format` is "parquet" or
// "arrow". Call arrow_finish() if this succeeds.
status_t arrow_start(export_t *export, const char *format, pid_t *converter, err_t *err);

// Waits for the converter if `status` is OK, and otherwise kills it. Returns the first failure.
status_t arrow_finish(export_t *export, pid_t converter, status_t status, err_t *err);

#endif
