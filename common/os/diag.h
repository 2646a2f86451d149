// Diagnostic lines of the daemons, on stderr.
#ifndef COMMON_OS_DIAG_H
#define COMMON_OS_DIAG_H

#include "common/base/error.h"

// Writes "optfleet COMPONENT: TEXT" as one line, with one system call.
void diag(const char *component, const char *format, ...) PRINTF_LIKE(2);

#endif
