// All descendants of the calling process, which has one thread and is a subreaper, so that none can
// leave the tree.
#ifndef WORKER_RUN_PROCESS_TREE_H
#define WORKER_RUN_PROCESS_TREE_H

#include <stdint.h>

typedef struct {
    uint64_t tasks; // threads, and processes that have ended but were not waited for
    uint64_t resident_bytes;
} process_tree_t;

// Stops counting once there are more than `most_tasks`.
process_tree_t process_tree_count(uint64_t most_tasks);

// Kills and reaps them all.
void process_tree_end(void);

#endif
