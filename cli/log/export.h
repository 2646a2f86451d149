// `optfleet log export`. export.c has the command, rows.c the formats with a row for each
// transition, and best.c those with one for each program or episode.
#ifndef CLI_LOG_EXPORT_H
#define CLI_LOG_EXPORT_H

#include "cli/log/log.h"
#include "logger/read/format.h"
#include "logger/record/harvest.h"

typedef struct {
    visit_t visit;
    wish_t wish;
    bool best;
    const char *opt;
    uint64_t after;
    mark_t end;        // of the log, as the export began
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
