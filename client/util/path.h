// Paths as text, and what they lead to.
#ifndef CLIENT_UTIL_PATH_H
#define CLIENT_UTIL_PATH_H

#include "common/base/memory.h"

// Each returns a new string. `path` itself if it is absolute, or `folder` is null or ".".
char *path_join(const char *folder, const char *path);
char *path_absolute(const char *path);

// Points into `path`, after its last slash.
const char *path_last(const char *path);

// True if `path` is relative and has no empty, "." or ".." part, so that it stays inside a folder.
bool path_is_inside(const char *path);

bool path_exists(const char *path);
bool path_is_folder(const char *path);

// What follows `prefix` in `text`, or null if it does not start with that.
const char *path_after(const char *text, const char *prefix);

#endif
