// The endpoint file, from the side of the broker that writes it.
//
// Whether its owner lives is judged as a peer would, by connecting. A lock would not do: on a
// shared file system it may be unsupported, or outlast a host that has vanished.
#ifndef BROKER_ENDPOINT_FILE_H
#define BROKER_ENDPOINT_FILE_H

#include "common/wire/address.h"

// Fails if `path` is another kind of file, or its broker answers. `*stale` gets what is there, or
// null; the caller deletes it. Comes before binding, or a broker could hear itself answer.
status_t endpoint_file_inspect(const char *path, cJSON **stale, err_t *err);

// Puts `content` in the place of `stale`. Fails if another broker has written the file since.
status_t endpoint_file_write(const char *path, const cJSON *stale, const cJSON *content,
                             err_t *err);

// Removes the file if it still holds `content`.
void endpoint_file_remove(const char *path, const cJSON *content);

#endif
