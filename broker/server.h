// The broker's shell: a ROUTER socket and a clock around the core.
#ifndef BROKER_SERVER_H
#define BROKER_SERVER_H

#include "broker/auth.h"
#include "broker/core/broker.h"
#include "broker/disk/disk_cache.h"
#include "broker/http.h"

typedef struct server server_t;

// Comes before any socket is made, a guard's too.
void server_prepare_process(void);

// `auth` is borrowed until the close. Without one, only `insecure` allows a public address.
status_t server_open(const char *endpoint, bool insecure, auth_t *auth, server_t **server,
                     err_t *err);

// Removes the ipc file too.
void server_close(server_t **server);

// With the port that was picked.
const char *server_endpoint(const server_t *server);

// Returns after a stop signal. `http` and `disk` may be null.
void server_run(server_t *server, broker_t *broker, http_t *http, disk_cache_t *disk);

#endif
