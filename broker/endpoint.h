// What a broker may bind to.
#ifndef BROKER_ENDPOINT_H
#define BROKER_ENDPOINT_H

#include "common/base/error.h"

#include <stdbool.h>

enum { ENDPOINT_SIZE = 512 };

// Checks a user's endpoint, and spells it for ZeroMQ. Refuses one that other hosts can reach unless
// `insecure`, and an ipc path that is taken, which ZeroMQ would silently take over.
status_t endpoint_prepare(const char *endpoint, bool insecure, char prepared[ENDPOINT_SIZE],
                          err_t *err);

// The file that an endpoint stands for, or null.
const char *endpoint_file(const char *endpoint);

#endif
