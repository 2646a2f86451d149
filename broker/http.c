#include "broker/http.h"

#include "broker/endpoint.h"
#include "broker/metrics.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/event.h>
#include <event2/http.h>
#include <netdb.h>

enum { SERVE_GAP_MS = 10, IDLE_LIMIT_SECONDS = 10, HEADER_LIMIT_BYTES = 8192 };

struct http {
    broker_t *broker;
    struct event_base *events;
    struct evhttp *server;
    char endpoint[ENDPOINT_SIZE];
    int64_t serve_ms;
};

static void respond(struct evhttp_request *request, int code, slice_t body) {
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      "text/plain; version=0.0.4; charset=utf-8");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD) {
        evbuffer_add(evhttp_request_get_output_buffer(request), body.data, body.size);
    }
    evhttp_send_reply(request, code, NULL, NULL);
}

static void on_health(struct evhttp_request *request, void *http) {
    (void)http;
    respond(request, HTTP_OK, slice_of("ok\n"));
}

static void on_ready(struct evhttp_request *request, void *http) {
    cJSON *report = broker_report(((http_t *)http)->broker);
    if (metrics_serving_workers(report) == 0) {
        respond(request, HTTP_SERVUNAVAIL, slice_of("no worker\n"));
    } else if (cJSON_IsTrue(cJSON_GetObjectItem(report, "logging")) &&
               !cJSON_IsObject(cJSON_GetObjectItem(report, "logger"))) {
        respond(request, HTTP_SERVUNAVAIL, slice_of("no logger\n"));
    } else {
        respond(request, HTTP_OK, slice_of("ok\n"));
    }
    cJSON_Delete(report);
}

static void on_metrics(struct evhttp_request *request, void *http) {
    cJSON *report = broker_report(((http_t *)http)->broker);
    SCOPED_BUFFER text = {0};
    metrics_write(report, &text);
    respond(request, HTTP_OK, buffer_slice(&text));
    cJSON_Delete(report);
}

static void on_other(struct evhttp_request *request, void *http) {
    (void)http;
    respond(request, HTTP_NOTFOUND, slice_of("the paths are /health, /ready and /metrics\n"));
}

// Its failures come back as values too, and its own lines would not follow --log-format.
static void ignore_log(int severity, const char *text) {
    (void)severity;
    (void)text;
}

static status_t listen_on(http_t *http, const char *address, err_t *err) {
    char host[ENDPOINT_SIZE];
    uint16_t port = 0;
    if (!endpoint_split(address, host, &port)) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "--http takes HOST:PORT, such as 127.0.0.1:7456, not '%.200s'", address);
    }
    errno = EADDRNOTAVAIL;
    struct evhttp_bound_socket *bound = evhttp_bind_socket_with_handle(http->server, host, port);
    struct sockaddr_storage name;
    socklen_t size = sizeof name;
    char service[16];
    if (!bound ||
        getsockname(evhttp_bound_socket_get_fd(bound), (struct sockaddr *)&name, &size) != 0 ||
        getnameinfo((struct sockaddr *)&name, size, NULL, 0, service, sizeof service,
                    NI_NUMERICSERV) != 0) {
        return err_set(
            err, OPTFLEET_SYSTEM,
            "cannot serve HTTP at %s: %s; choose another --http (port 0 picks a free one)", address,
            strerror(errno));
    }
    text_print(http->endpoint, sizeof http->endpoint, "tcp://%.*s:%s",
               (int)(strrchr(address, ':') - address), address, service);
    return OPTFLEET_OK;
}

status_t http_open(const char *address, broker_t *broker, http_t **http, err_t *err) {
    event_set_log_callback(ignore_log);
    http_t *made = memory_new(1, sizeof *made);
    made->broker = broker;
    made->events = memory_check(event_base_new());
    made->server = memory_check(evhttp_new(made->events));
    evhttp_set_allowed_methods(made->server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(made->server, HEADER_LIMIT_BYTES);
    evhttp_set_max_body_size(made->server, 0);
    evhttp_set_timeout(made->server, IDLE_LIMIT_SECONDS);
    evhttp_set_cb(made->server, "/health", on_health, made);
    evhttp_set_cb(made->server, "/ready", on_ready, made);
    evhttp_set_cb(made->server, "/metrics", on_metrics, made);
    evhttp_set_gencb(made->server, on_other, made);
    status_t status = listen_on(made, address, err);
    if (status != OPTFLEET_OK) {
        http_close(&made);
    }
    *http = made;
    return status;
}

void http_close(http_t **http) {
    if (*http) {
        evhttp_free((*http)->server);
        event_base_free((*http)->events);
        free(*http);
        *http = NULL;
    }
}

const char *http_endpoint(const http_t *http) {
    return http->endpoint;
}

void http_serve(http_t *http, int64_t now_ms) {
    if (now_ms < http->serve_ms) {
        return;
    }
    http->serve_ms = now_ms + SERVE_GAP_MS;
    // Accept, read, write. Without EVLOOP_ONCE, a busy scraper could keep the broker in here.
    for (int round = 0; round < 3; round++) {
        event_base_loop(http->events, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    }
}
