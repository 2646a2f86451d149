// Measuring and clearing folders that a program has had its way with. No link is followed.
#ifndef WORKER_RUN_CLEANUP_H
#define WORKER_RUN_CLEANUP_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

// Removes all that is in the folder, but for the files that `keep`, if not null, wants.
void cleanup_empty_folder(const char *path,
                          bool (*keep)(const void *context, const struct stat *file),
                          const void *context);

// Removes the folder too.
void cleanup_remove_folder(const char *path);

// The room that a folder takes, with a block at least for each file. Stops past `most_bytes`.
uint64_t cleanup_measure(const char *path, uint64_t most_bytes);

#endif
