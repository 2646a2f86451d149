// The endpoint file, from the side of the broker that writes it.
//
// Whether its owner lives is judged as a peer would, by connecting. A lock would not do: on a
// shared file system it may be unsupported, or outlast a host that has vanished.
#ifndef BROKER_NOTICE_H
#define BROKER_NOTICE_H

#include "common/wire/address.h"

// Fails if `path` is another kind of file, or its broker answers. `*stale` gets what is there, or
// null; the caller deletes it. Comes before binding, or a broker could hear itself answer.
status_t notice_inspect(const char *path, cJSON **stale, err_t *err);

// Puts `notice` in the place of `stale`. Fails if another broker has written the file since.
status_t notice_post(const char *path, const cJSON *stale, const cJSON *notice, err_t *err);

// Removes the file if it still holds `notice`.
void notice_withdraw(const char *path, const cJSON *notice);

#endif
