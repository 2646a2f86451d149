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
    UNACKNOWLEDGED_LIMIT_MS = 30000, // how a client whose host has vanished is noticed
    // A client within its credit never meets this, even if ZeroMQ counts half of the queue twice.
    SEND_QUEUE = 4 * WIRE_MAX_ITEMS,
};

struct server {
    zsock_t *socket;
    auth_t *auth;
    char endpoint[ENDPOINT_SIZE]; // empty until bound
};

void server_prepare_process(void) {
    zsys_handler_set(NULL);
    // Each peer takes a descriptor, and the usual soft limit is 1,024.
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
    zmq_setsockopt(socket, ZMQ_TCP_MAXRT, &(int){UNACKNOWLEDGED_LIMIT_MS}, sizeof(int));
    if (server->auth) {
        auth_protect(server->auth, socket);
    }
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

status_t server_open(const char *endpoint, bool insecure, auth_t *auth, server_t **server,
                     err_t *err) {
    char prepared[ENDPOINT_SIZE];
    TRY(endpoint_prepare(endpoint, insecure || auth, prepared, err));
    server_t *made = memory_new(1, sizeof *made);
    made->auth = auth;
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

static bool send_part(void *socket, zmq_msg_t *part, int flags) {
    int sent = 0;
    do {
        sent = zmq_msg_send(part, socket, flags | ZMQ_DONTWAIT);
    } while (sent < 0 && errno == EINTR);
    return sent >= 0;
}

// ZeroMQ calls this, from its own thread, once the envelope has left its queue.
static void on_envelope_gone(void *data, void *opaque) {
    (void)data;
    envelope_t *envelope = opaque;
    envelope_destroy(&envelope);
}

static void send_envelope(void *socket, broker_t *broker, envelope_t *envelope) {
    zmq_msg_t route;
    zmq_msg_t frame;
    INVARIANT(zmq_msg_init_size(&route, envelope->route.size) == 0);
    memcpy(zmq_msg_data(&route), envelope->route.data, envelope->route.size);
    INVARIANT(zmq_msg_init_data(&frame, envelope->frame.data, envelope->frame.size,
                                on_envelope_gone, envelope) == 0);
    if (!send_part(socket, &route, ZMQ_SNDMORE) || !send_part(socket, &frame, 0)) {
        broker_undelivered(broker, envelope->route, errno == EAGAIN);
    }
    zmq_msg_close(&route);
    zmq_msg_close(&frame);
}

void server_run(server_t *server, broker_t *broker, http_t *http, disk_cache_t *disk) {
    zmq_pollitem_t polled[] = {
        {.socket = zsock_resolve(server->socket), .events = ZMQ_POLLIN},
        {.fd = -1}, // the disk's
        {.socket = server->auth ? auth_socket(server->auth) : NULL, .events = ZMQ_POLLIN},
    };
    while (signals_stop_count() == 0) {
        int64_t now_ms = clock_now_ms();
        size_t frames = 0;
        while (frames < FRAMES_PER_WAKE && receive(server, broker, now_ms)) {
            frames++;
        }
        if (frames == FRAMES_PER_WAKE) {
            broker_fall_behind(broker);
        }
        int64_t wait_ms = broker_tick(broker, now_ms);
        if (polled[1].revents) {
            disk_cache_read(disk);
        }
        for (envelope_t *envelope = broker_next_envelope(broker); envelope;
             envelope = broker_next_envelope(broker)) {
            send_envelope(polled[0].socket, broker, envelope);
        }
        if (disk) {
            polled[1] = disk_cache_write(disk);
        }
        if (polled[2].revents) {
            auth_serve(server->auth, now_ms);
        }
        if (http) {
            http_serve(http, now_ms);
        }
        zmq_poll(polled, server->auth ? 3 : 2, wait_ms);
    }
}
