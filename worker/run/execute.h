// Inside the warden: runs one command to its end or to a limit, and times it.
#ifndef WORKER_RUN_EXECUTE_H
#define WORKER_RUN_EXECUTE_H

#include "worker/run/access.h"
#include "worker/run/exec_request.h"

typedef struct {
    int endings;    // readable when a child has ended
    bool counts;    // the kernel has not refused a counter of instructions
    cpu_set_t cpus; // where the warden itself may run
    bool confined;
    int ruleset; // if it could not be made, no confined command starts
    argv_t env;  // what a command gets unless its request says otherwise
} executor_t;

// Commands are confined to `access`, unless that is null. They know their folder as `run_folder`.
executor_t executor_open(const access_t *access, const char *run_folder);

// `strings` are those that follow the request. No descendant is left when this returns.
execution_t execute(executor_t *executor, const exec_request_t *exec_request, char *strings);

#endif
