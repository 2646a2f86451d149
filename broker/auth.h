// Who may connect. CURVE alone accepts any key, so this answers ZeroMQ's question (ZAP) about each.
#ifndef BROKER_AUTH_H
#define BROKER_AUTH_H

#include "common/wire/keys.h"

#include <stdint.h>

typedef struct auth auth_t;

// With a broker's key file, admits the keys that it lists at the time of each handshake. With null,
// makes new keys and admits only auth_guest(). Must be open before the socket binds.
status_t auth_open(const char *key_file, auth_t **auth, err_t *err);
void auth_close(auth_t **auth);

// Makes a ZeroMQ socket ask for keys.
void auth_protect(const auth_t *auth, void *socket);

// Not set with a key file.
const keys_t *auth_guest(const auth_t *auth);

// When this ZeroMQ socket is readable, call auth_serve().
void *auth_socket(const auth_t *auth);
void auth_serve(auth_t *auth, int64_t now_ms);

#endif
