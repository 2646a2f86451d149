// What a broker may bind to.
#ifndef BROKER_ENDPOINT_H
#define BROKER_ENDPOINT_H

#include "common/wire/address.h"

#include <stdint.h>

// Checks a user's endpoint, and spells it for ZeroMQ. Refuses one that other hosts can reach unless
// `may_be_public`, and an ipc path that is taken, which ZeroMQ would silently take over.
status_t endpoint_prepare(const char *endpoint, bool may_be_public, char prepared[ENDPOINT_SIZE],
                          err_t *err);

// Reads HOST:PORT, and takes the brackets off an IPv6 address. Returns false if it is malformed.
bool endpoint_split(const char *address, char host[ENDPOINT_SIZE], uint16_t *port);

// The file that an endpoint stands for, or null.
const char *endpoint_file(const char *endpoint);

#endif
