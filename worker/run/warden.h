// The warden: a small process that runs commands for one job process, and contains them.
//
// It is a fresh start of the worker's executable, so spawning costs the same however much the job
// holds. Where the kernel allows, it is the first process of new PID, network, mount and IPC
// namespaces, which last as long as it does. It confines each command (confine.h), watches its
// whole tree of processes, and answers only when all of them are gone. When its socket closes, as
// it does however the job ends, it ends what is running and removes the scratch folder.
//
// Descriptor 0 is the socket. Descriptors 1 and 2 are files that commands inherit.
#ifndef WORKER_RUN_WARDEN_H
#define WORKER_RUN_WARDEN_H

#include "worker/run/exec_request.h"

#define WARDEN_FLAG "--warden"

// The warden's whole life. Returns its exit status.
int warden_main(const char *scratch);

#endif
