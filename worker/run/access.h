// The files and folders that a confined command may use, besides the folder that it runs in.
#ifndef WORKER_RUN_ACCESS_H
#define WORKER_RUN_ACCESS_H

#include "common/os/process.h"

// Absolute paths that exist, with no link in them. A folder stands for all that is under it.
typedef struct {
    argv_t readable; // and executable
    argv_t writable; // and readable
} access_t;

// The system's programs and libraries, those of the linker and of this worker's LLVM, and what
// $OPTFLEET_ALLOW_READ and $OPTFLEET_ALLOW_WRITE list. Nothing that a client sends has a say.
access_t access_list(void);
void access_release(access_t *access);

// Whether any of the paths is `folder`, or is under it.
bool access_reaches_into(const access_t *access, const char *folder);

#endif
