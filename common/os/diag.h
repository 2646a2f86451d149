// Diagnostic lines of the daemons, on stderr: text, or JSON if $OPTFLEET_LOG_FORMAT says so. The
// environment holds the choice so that child processes follow it.
#ifndef COMMON_OS_DIAG_H
#define COMMON_OS_DIAG_H

#include "common/base/error.h"

// The flag whose value goes to diag_set_format(). `text` is a `const char **`.
#define DIAG_FLAG(text)                                                                            \
    {"log-format", 0,                                                                              \
     FLAG_TEXT,    (text),                                                                         \
     "FORMAT",     .help = "of stderr: text or json (default: $OPTFLEET_LOG_FORMAT, or text)"}

// Null keeps what the environment says. Call it before any thread starts.
status_t diag_set_format(const char *format, err_t *err);

// Writes "optfleet COMPONENT: TEXT" as one line, with one system call.
void diag(const char *component, const char *format, ...) PRINTF_LIKE(2);

// The same, with a stable name by which a program can pick the line out of JSON.
void diag_event(const char *component, const char *event, const char *text);

#endif
