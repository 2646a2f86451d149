// The broker's shell: a ROUTER socket and a clock around the core.
#ifndef BROKER_SERVER_H
#define BROKER_SERVER_H

#include "broker/core/broker.h"

typedef struct server server_t;

status_t server_open(const char *endpoint, bool insecure, server_t **server, err_t *err);

// Removes the ipc file too.
void server_close(server_t **server);

// With the port that was picked.
const char *server_endpoint(const server_t *server);

// Returns after a stop signal.
void server_run(server_t *server, broker_t *broker);

#endif
