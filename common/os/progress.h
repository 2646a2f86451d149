// A line of progress on stderr. A terminal has it redrawn; a file gets a new one now and then.
#ifndef COMMON_OS_PROGRESS_H
#define COMMON_OS_PROGRESS_H

#include "common/base/text.h"

#include <stdint.h>

// All zeroes is one that has shown nothing yet.
typedef struct {
    bool quiet;
    bool is_open; // on a terminal, and not yet erased
    int64_t next_ms;
} progress_line_t;

// Does nothing if the last line is recent, so it may be called often.
void progress_show(progress_line_t *line, const char *format, ...) PRINTF_LIKE(2);

// Call it before any other output.
void progress_erase(progress_line_t *line);

#endif
