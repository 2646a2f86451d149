#include "broker/server.h"

#include "broker/endpoint.h"
#include "common/os/clock.h"
#include "common/os/signals.h"

#include <czmq.h>
#include <sys/resource.h>

enum {
    FRAMES_PER_WAKE = 256,
    BACKLOG = 4096,
    RECEIVE_QUEUE = 64,
    // A client within its credit never meets this, even if ZeroMQ counts half of the queue twice.
    SEND_QUEUE = 4 * WIRE_MAX_ITEMS,
};

struct server {
    zsock_t *socket;
    char endpoint[ENDPOINT_SIZE]; // empty until bound
};

// Each peer takes a descriptor, and the usual soft limit is 1,024.
static void raise_file_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static status_t bind_socket(server_t *server, const char *endpoint, err_t *err) {
    void *socket = zsock_resolve(server->socket);
    int64_t frame_bytes = WIRE_MAX_FRAME_BYTES;
    zmq_setsockopt(socket, ZMQ_MAXMSGSIZE, &frame_bytes, sizeof frame_bytes);
    zsock_set_router_mandatory(server->socket, 1);
    zsock_set_backlog(server->socket, BACKLOG);
    zsock_set_rcvhwm(server->socket, RECEIVE_QUEUE);
    zsock_set_sndhwm(server->socket, SEND_QUEUE);
    zsock_set_rcvtimeo(server->socket, 0);
    zsock_set_linger(server->socket, 0);
    zsock_set_ipv6(server->socket, strchr(endpoint, '[') != NULL);
    if (zmq_bind(socket, endpoint) != 0) {
        if (errno == EADDRINUSE) {
            return err_set(err, OPTFLEET_SYSTEM,
                           "cannot bind to %s: it is in use; stop its owner, or choose another "
                           "with --bind (port 0 picks a free one)",
                           endpoint);
        }
        return err_set(
            err, OPTFLEET_SYSTEM,
            "cannot bind to %s: %s; --bind takes this host's IP address or a path you can write",
            endpoint, zmq_strerror(errno));
    }
    size_t size = sizeof server->endpoint;
    zmq_getsockopt(socket, ZMQ_LAST_ENDPOINT, server->endpoint, &size);
    return OPTFLEET_OK;
}

status_t server_open(const char *endpoint, bool insecure, server_t **server, err_t *err) {
    char prepared[ENDPOINT_SIZE];
    TRY(endpoint_prepare(endpoint, insecure, prepared, err));
    raise_file_limit();
    zsys_handler_set(NULL);
    server_t *made = memory_new(1, sizeof *made);
    made->socket = zsock_new(ZMQ_ROUTER);
    status_t status = made->socket ? bind_socket(made, prepared, err)
                                   : err_set(err, OPTFLEET_SYSTEM, "cannot open a socket: %s",
                                             zmq_strerror(errno));
    if (status != OPTFLEET_OK) {
        server_close(&made);
    }
    *server = made;
    return status;
}

void server_close(server_t **server) {
    server_t *closed = *server;
    *server = NULL;
    if (!closed) {
        return;
    }
    // Before the socket closes, or this could remove the file of the next broker.
    const char *file = endpoint_file(closed->endpoint);
    if (file) {
        unlink(file);
    }
    zsock_destroy(&closed->socket);
    free(closed);
}

const char *server_endpoint(const server_t *server) {
    return server->endpoint;
}

// Returns null if nothing waits.
static zframe_t *receive_part(void *socket) {
    zframe_t *frame = NULL;
    do {
        frame = zframe_recv(socket);
    } while (!frame && errno == EINTR);
    return frame;
}

// Returns false if nothing waits.
static bool receive(server_t *server, broker_t *broker, int64_t now_ms) {
    zframe_t *sender = receive_part(server->socket);
    if (!sender) {
        return false;
    }
    slice_t route = {(const char *)zframe_data(sender), zframe_size(sender)};
    zframe_t *frame = receive_part(server->socket);
    bool single = frame && !zframe_more(frame);
    while (frame && zframe_more(frame)) {
        zframe_destroy(&frame);
        frame = receive_part(server->socket);
    }
    if (single) {
        broker_receive(broker, route, &frame, now_ms);
    } else {
        broker_reject(broker, route, "a message is one frame; send it from a DEALER socket");
    }
    zframe_destroy(&frame);
    zframe_destroy(&sender);
    return true;
}

static bool send_part(void *socket, slice_t part, int flags) {
    int sent = 0;
    do {
        sent = zmq_send(socket, part.data, part.size, flags | ZMQ_DONTWAIT);
    } while (sent < 0 && errno == EINTR);
    return sent >= 0;
}

static void send_letters(server_t *server, broker_t *broker) {
    void *socket = zsock_resolve(server->socket);
    for (letter_t *letter = broker_next_letter(broker); letter;
         letter = broker_next_letter(broker)) {
        if (!send_part(socket, letter->route, ZMQ_SNDMORE) ||
            !send_part(socket, buffer_slice(&letter->frame), 0)) {
            broker_undelivered(broker, letter->route, errno == EAGAIN);
        }
        letter_destroy(&letter);
    }
}

void server_run(server_t *server, broker_t *broker) {
    zmq_pollitem_t polled = {.socket = zsock_resolve(server->socket), .events = ZMQ_POLLIN};
    while (signals_stop_count() == 0) {
        int64_t now_ms = clock_now_ms();
        for (size_t i = 0; i < FRAMES_PER_WAKE && receive(server, broker, now_ms); i++) {
        }
        int64_t wait_ms = broker_tick(broker, now_ms);
        send_letters(server, broker);
        zmq_poll(&polled, 1, wait_ms);
    }
}
