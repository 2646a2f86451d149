// The stop flag of optfleet's own executables. The library never calls into this file.
#ifndef COMMON_OS_SIGNALS_H
#define COMMON_OS_SIGNALS_H

#include <stdbool.h>
#include <sys/types.h>

// From now on SIGINT, SIGTERM and SIGHUP only count as requests to stop, and end a wait early.
void signals_catch_stop(void);

// How many such requests have come.
int signals_stop_count(void);

// For a daemon: the above, SIGPIPE ignored, and with a `parent`, SIGTERM when that one ends.
void signals_become_daemon(pid_t parent);

#endif
