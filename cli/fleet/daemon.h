// A child of `optfleet up`, which is started again whenever it ends.
#ifndef CLI_FLEET_DAEMON_H
#define CLI_FLEET_DAEMON_H

#include "common/os/process.h"

typedef struct {
    const char *name;
    argv_t argv; // empty if this fleet has no such daemon
    pid_t pid;   // 0 while it is not running
    int wait_status;
    int64_t started_ms;
    int64_t restart_ms;
    int64_t pause_ms;
} daemon_t;

// `output` becomes its stdout; -1 for none. It shares this process's stderr.
status_t daemon_start(daemon_t *daemon, int output, err_t *err);

// True, once, when it has ended.
bool daemon_reap(daemon_t *daemon);

// Starts it again if it has ended: at once after a signal, and ever more slowly if it keeps
// failing.
void daemon_keep(daemon_t *daemon, int64_t now_ms);

// Also frees it. Returns false if it was running and did not end cleanly.
bool daemon_stop(daemon_t *daemon);

#endif
