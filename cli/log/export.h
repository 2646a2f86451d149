// `optfleet log export`. export.c has the command, rows.c the formats with a row for each
// transition, and best.c those with one for each program or episode.
#ifndef CLI_LOG_EXPORT_H
#define CLI_LOG_EXPORT_H

#include "cli/log/session.h"
#include "log/format.h"
#include "logger/record/backfill.h"

typedef struct {
    log_session_t session;
    record_spec_t spec;
    bool best;
    const char *opt;
    uint64_t after;
    log_offset_t end;  // of the log, as the export began
    reader_t *scratch; // has the observations that were computed for this export
    int fd;
    buffer_t out;
} export_t;

// Writes `out` to the file, and empties it.
status_t export_drain(export_t *export, err_t *err);

status_t export_rows(export_t *export, format_t format, err_t *err);
status_t export_numpy(export_t *export, err_t *err);
status_t export_best(export_t *export, err_t *err);
status_t export_results(export_t *export, err_t *err);

#endif
