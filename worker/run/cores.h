// How the job processes of one host, under any supervisor, keep off a core that is timing.
//
// Each core is a byte of one file, locked for writing by a job that times on it, and for reading by
// those that compute on it. The kernel frees a dead job's locks. Threads of one core count as one.
//
// While nobody on the host has timed lately, a computing job locks all its cores and runs where it
// likes. Otherwise it takes one, so that a timed run need not wait for every pass on the host.
#ifndef WORKER_RUN_CORES_H
#define WORKER_RUN_CORES_H

#include "common/os/process.h"

typedef struct cores cores_t;

// `path` is null for the host's own file. Without a file, nothing is exclusive.
cores_t *cores_open(const char *path);
void cores_close(cores_t **cores);

// Each waits if it must, asking `interrupt` meanwhile, and may pin the calling thread. The claim
// lasts until the next call.
void cores_share(cores_t *cores, int64_t now_ms, interrupt_t interrupt);

// Returns false if no core became free in `patience_ms`, and the run has to share one.
bool cores_reserve(cores_t *cores, int64_t now_ms, int64_t patience_ms, interrupt_t interrupt);

void cores_release(cores_t *cores, int64_t now_ms);

#endif
