// Who may connect. CURVE alone accepts any key, so this answers ZeroMQ's question (ZAP) about each.
#ifndef BROKER_GUARD_H
#define BROKER_GUARD_H

#include "common/wire/keys.h"

#include <stdint.h>

typedef struct guard guard_t;

// With a broker's key file, admits the keys that it lists at the time of each handshake. With null,
// makes new keys and admits only guard_guest(). Must be open before the socket binds.
status_t guard_open(const char *key_file, guard_t **guard, err_t *err);
void guard_close(guard_t **guard);

// Makes a ZeroMQ socket ask for keys.
void guard_protect(const guard_t *guard, void *socket);

// Not set with a key file.
const keys_t *guard_guest(const guard_t *guard);

// When this ZeroMQ socket is readable, call guard_serve().
void *guard_socket(const guard_t *guard);
void guard_serve(guard_t *guard, int64_t now_ms);

#endif
