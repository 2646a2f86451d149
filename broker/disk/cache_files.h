// A folder of LMDB files as one map from digests to bytes, under a size limit.
//
// Results are added to the newest of up to four files. When that holds a quarter of the limit, a
// new one starts and the oldest is removed. Each value has a checksum that covers its key, so
// damage can lose a result but not change one. Damage can also crash LMDB: use this in a process of
// its own.
//
// Any number of processes on one host may share the folder. They take turns by a lock on it, which
// ends with its holder, and which stands in for LMDB's own.
#ifndef BROKER_DISK_CACHE_FILES_H
#define BROKER_DISK_CACHE_FILES_H

#include "broker/core/cache_record.h"

typedef struct cache_files cache_files_t;

// Makes the folder if need be, for its owner alone. Fails if it cannot be read, or is not private
// enough to trust.
status_t cache_files_prepare(const char *folder, err_t *err);

// `folder` is borrowed. With `discard`, the files there now are removed and never read.
cache_files_t *cache_files_open(const char *folder, size_t limit_bytes, bool discard);
void cache_files_close(cache_files_t **files);

// Appends the key's value to `value`, and returns whether there is one. `expiring` is set if it is
// in the file that goes next. Holds the lock until cache_files_unlock().
bool cache_files_get(cache_files_t *files, const digest_t *key, buffer_t *value, bool *expiring);
void cache_files_unlock(cache_files_t *files);

// Stores each record's value under its `state`, or counts it as dropped. An empty value hides those
// before it.
void cache_files_put(cache_files_t *files, slice_t records);

// Takes the counts since the last call. `problem` is empty unless something is wrong now.
disk_status_t cache_files_status(cache_files_t *files, const char **problem);

#endif
