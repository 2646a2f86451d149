// /health, /ready and /metrics. They are served from the broker's own loop, so an answer shows that
// the loop runs. Nothing here blocks.
#ifndef BROKER_HTTP_H
#define BROKER_HTTP_H

#include "broker/core/broker.h"

typedef struct http http_t;

// `address` is HOST:PORT. The broker is borrowed until the close.
status_t http_open(const char *address, broker_t *broker, http_t **http, err_t *err);
void http_close(http_t **http);

// With the port that was picked, as tcp://HOST:PORT.
const char *http_endpoint(const http_t *http);

// Does what can be done at once. Cheap enough to call on every turn.
void http_serve(http_t *http, int64_t now_ms);

#endif
