// The process that reads and writes the cache on disk for one broker. All that may block or crash
// happens here. It takes records on stdin, which is a socket, and answers on the same.
#ifndef BROKER_DISK_CACHE_PROCESS_H
#define BROKER_DISK_CACHE_PROCESS_H

#include <stdbool.h>
#include <stddef.h>

// Returns once the broker has closed its end, or died, and all that it sent is saved. With
// `discard`, starts by removing the files in `folder`.
void cache_process_run(const char *folder, size_t limit_bytes, bool discard);

#endif
