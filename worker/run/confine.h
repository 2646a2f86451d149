// Inside the warden: keeps commands from the user's files.
//
// Landlock decides what a command may open, make and remove. It does not cover sockets, which a
// seccomp filter refuses, nor a file's mode and times, which read-only mounts protect where the
// warden has a mount namespace.
#ifndef WORKER_RUN_CONFINE_H
#define WORKER_RUN_CONFINE_H

#include "worker/run/access.h"

#define CONFINE_FLAG "allow-unconfined"

// Whether this kernel, and any container around the worker, gives Landlock and seccomp.
bool confine_is_possible(void);

// For a process with a mount namespace of its own, in the folder `scratch`. Makes all else
// read-only, but for what `access` may write. The run's folder also becomes /tmp and /dev/shm,
// unless that would hide a part of `access`. Returns a path of the run's folder, or null on
// failure.
const char *confine_mounts(const access_t *access, const char *scratch, const char *run_folder);

// Refuses sockets to this process and its descendants, and returns the Landlock ruleset for
// commands, or -1. Call it in the scratch folder, with no_new_privs set.
int confine_prepare(const access_t *access);

// Binds the calling process by `ruleset` for good, and drops its capabilities. Safe after vfork().
// Returns false, with errno set, on failure.
bool confine_enter(int ruleset);

#endif
