// An export under way, which the writer of each format appends to.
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

#endif
