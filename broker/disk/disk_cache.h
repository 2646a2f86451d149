// The shell's side of the cache on disk. It starts the process of cache_process.h, starts it again
// if it ends, and carries records between it and the core. Only the open and the close can block.
#ifndef BROKER_DISK_DISK_CACHE_H
#define BROKER_DISK_DISK_CACHE_H

#include "broker/core/broker.h"

#include <zmq.h>

typedef struct disk_cache disk_cache_t;

// `folder` and `broker` are borrowed until the close.
status_t disk_cache_open(const char *folder, uint64_t limit_mb, broker_t *broker,
                         disk_cache_t **disk, err_t *err);

// Waits up to 5 s for the last results to be saved.
void disk_cache_close(disk_cache_t **disk);

// Passes on what has come for the core. Call it when the poll item has events.
void disk_cache_read(disk_cache_t *disk);

// Sends what it can of the core's records. Returns what to poll for.
zmq_pollitem_t disk_cache_write(disk_cache_t *disk);

#endif
