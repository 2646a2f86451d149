// Public structs that start with their own size, so that they can grow between releases.
#ifndef CLIENT_UTIL_SIZED_H
#define CLIENT_UTIL_SIZED_H

#include "common/base/error.h"

// Copies what the caller gave, which may be null, and zeroes the members that it does not know.
status_t sized_copy(void *own, size_t own_size, const void *given, err_t *err);

#endif
