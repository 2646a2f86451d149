// The job's side of the warden: a scratch folder, and commands that run in it under limits.
#ifndef WORKER_RUN_SANDBOX_H
#define WORKER_RUN_SANDBOX_H

#include "common/base/digest.h"
#include "common/os/process.h"
#include "worker/run/warden.h"

typedef struct sandbox sandbox_t;

typedef struct {
    const argv_t *words;
    const argv_t *env;      // before the defaults, and so in their place
    const char *stdin_name; // null: empty
    uint64_t timeout_ms;
    uint64_t memory_mb;
    interrupt_t interrupt; // asked every 50 ms
} sandbox_command_t;

status_t sandbox_open(sandbox_t **sandbox, err_t *err);

// Returns once the scratch folder is gone.
void sandbox_close(sandbox_t **sandbox);

// False once the warden or the scratch folder is gone.
bool sandbox_is_sound(const sandbox_t *sandbox);

const char *sandbox_scratch(const sandbox_t *sandbox);
const char *sandbox_run_folder(const sandbox_t *sandbox);

// The command gets the CPUs of the calling thread.
execution_t sandbox_run(sandbox_t *sandbox, const sandbox_command_t *sandbox_command);

// Of the last command: the digest of its standard output, and the most telling line that it wrote.
digest_t sandbox_output(const sandbox_t *sandbox);
void sandbox_complaint(const sandbox_t *sandbox, char *line, size_t size);

// Fails with "WHO passed the time limit of 2 s", "WHO exited with status 1: ..." and the like.
status_t sandbox_explain(const sandbox_t *sandbox, const sandbox_command_t *sandbox_command,
                         const execution_t *execution, const char *who, err_t *err);

// Of a regular file. Absent for anything else.
digest_t sandbox_digest_file(int fd);

static inline bool execution_succeeded(const execution_t *execution) {
    return execution->ending == ENDING_OWN && execution->wait_status == 0;
}

#endif
