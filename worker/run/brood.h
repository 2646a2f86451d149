// All descendants of the calling process, which has one thread and is a subreaper, so that none can
// leave the tree.
#ifndef WORKER_RUN_BROOD_H
#define WORKER_RUN_BROOD_H

#include <stdint.h>

typedef struct {
    uint64_t tasks; // threads, and processes that have ended but were not waited for
    uint64_t resident_bytes;
} brood_t;

// Stops counting once there are more than `most_tasks`.
brood_t brood_count(uint64_t most_tasks);

// Kills and reaps them all.
void brood_end(void);

#endif
