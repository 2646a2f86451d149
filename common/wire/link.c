#include "common/wire/link.h"

#include "common/os/clock.h"
#include "common/os/host.h"

#include <czmq.h>

enum { RECONNECT_MS = 5, RECONNECT_MAX_MS = 250, GOODBYE_LINGER_MS = 100 };

struct link {
    // A context of its own, not czmq's global one: that does not survive fork(), and installs
    // signal and exit handlers that a library must not leave in its host.
    void *context;
    void *socket;
    role_t role;
    char name[WIRE_MAX_NAME_BYTES + 1];
    char fingerprint[WIRE_MAX_NAME_BYTES + 1];
    uint64_t supervisor_pid;
    const death_t *death;
    bool joined;
    int64_t greet_at_ms; // when the next ping or hello is due
    message_t ping;
    buffer_t scratch;
};

static void set_option(const link_t *link, int option, int value) {
    zmq_setsockopt(link->socket, option, &value, sizeof value);
}

static bool transmit(const link_t *link, slice_t frame) {
    int sent = 0;
    do {
        sent = zmq_send(link->socket, frame.data, frame.size, ZMQ_DONTWAIT);
    } while (sent < 0 && errno == EINTR);
    return sent >= 0;
}

static bool transmit_message(link_t *link, const message_t *message, const batch_t *batch) {
    link->scratch.size = 0;
    encode_batched(&link->scratch, message, batch);
    bool sent = transmit(link, buffer_slice(&link->scratch));
    if (link->scratch.capacity > 4 * MIB) {
        buffer_release(&link->scratch);
    }
    return sent;
}

static bool say_hello(link_t *link) {
    char host[HOST_NAME_SIZE];
    host_name(host);
    message_t hello = {
        .type = MESSAGE_HELLO,
        .version = PROTOCOL_VERSION,
        .role = link->role,
        .name = slice_of(link->name),
        .host = slice_of(host),
        .pid = (uint64_t)getpid(),
        .supervisor_pid = link->supervisor_pid,
        .fingerprint = slice_of(link->fingerprint),
        .death = link->death ? *link->death : (death_t){0},
    };
    return transmit_message(link, &hello, NULL);
}

status_t link_open(const link_options_t *options, link_t **link, err_t *err) {
    link_t *made = memory_new(1, sizeof *made);
    made->role = options->role;
    made->supervisor_pid = options->supervisor_pid;
    made->death = options->death;
    made->ping.type = MESSAGE_PING;
    text_print(made->name, sizeof made->name, "%s", options->name);
    text_print(made->fingerprint, sizeof made->fingerprint, "%s",
               options->fingerprint ? options->fingerprint : "");
    made->context = zmq_ctx_new();
    made->socket = made->context ? zmq_socket(made->context, ZMQ_DEALER) : NULL;
    if (!made->socket) {
        err_format(err, OPTFLEET_SYSTEM, "cannot open a socket: %s", zmq_strerror(errno));
        link_close(&made);
        return OPTFLEET_SYSTEM;
    }
    // Nothing queues up for a broker that is away. While it is there, credits bound what is sent.
    set_option(made, ZMQ_IMMEDIATE, 1);
    set_option(made, ZMQ_SNDHWM, 0);
    set_option(made, ZMQ_RCVTIMEO, 0);
    set_option(made, ZMQ_LINGER, 0);
    set_option(made, ZMQ_RECONNECT_IVL, RECONNECT_MS);
    set_option(made, ZMQ_RECONNECT_IVL_MAX, RECONNECT_MAX_MS);
    set_option(made, ZMQ_IPV6, strchr(options->endpoint, '[') != NULL);
    if (zmq_connect(made->socket, options->endpoint) != 0) {
        err_format(err, OPTFLEET_BAD_ARGUMENT,
                   "cannot connect to '%s': %s; an endpoint is tcp://HOST:PORT or ipc://PATH",
                   options->endpoint, zmq_strerror(errno));
        link_close(&made);
        return OPTFLEET_BAD_ARGUMENT;
    }
    *link = made;
    return OPTFLEET_OK;
}

void link_close(link_t **link) {
    link_t *closed = *link;
    *link = NULL;
    if (!closed) {
        return;
    }
    if (closed->joined && transmit_message(closed, &(message_t){.type = MESSAGE_BYE}, NULL)) {
        set_option(closed, ZMQ_LINGER, GOODBYE_LINGER_MS);
    }
    if (closed->socket) {
        zmq_close(closed->socket);
    }
    while (closed->context && zmq_ctx_term(closed->context) != 0 && errno == EINTR) {
    }
    buffer_release(&closed->scratch);
    free(closed);
}

// Returns false if a ping or hello is due but there is no connection to send it on.
static bool greet(link_t *link, int64_t now_ms) {
    if (now_ms < link->greet_at_ms) {
        return true;
    }
    if (!(link->joined ? transmit_message(link, &link->ping, NULL) : say_hello(link))) {
        link->joined = false;
        return false;
    }
    link->greet_at_ms = now_ms + PING_INTERVAL_MS;
    return true;
}

// Returns whether the caller should see the message.
static bool track(link_t *link, const message_t *message) {
    if (message->type == MESSAGE_WHO) {
        if (link->joined) {
            link->joined = false;
            link->greet_at_ms = 0;
        }
        return false;
    }
    if (message->type == MESSAGE_WELCOME) {
        link->joined = true;
        link->death = NULL;
    }
    bool names_fleet = message->type == MESSAGE_WELCOME || message->type == MESSAGE_PONG;
    if (names_fleet && !link->fingerprint[0]) {
        text_print(link->fingerprint, sizeof link->fingerprint, "%.*s",
                   SLICE_ARGS(message->fingerprint));
    }
    return true;
}

static packet_t *take_waiting(link_t *link) {
    for (zframe_t *frame = zframe_recv(link->socket); frame; frame = zframe_recv(link->socket)) {
        packet_t *packet = packet_decode(&frame, NULL);
        if (packet && track(link, &packet->message)) {
            return packet;
        }
        packet_release(&packet);
    }
    return NULL;
}

packet_t *link_receive(link_t *link, int64_t timeout_ms, int wake_fd) {
    int64_t now_ms = clock_now_ms();
    int64_t until_ms = now_ms + timeout_ms;
    while (true) {
        bool connected = greet(link, now_ms);
        packet_t *packet = take_waiting(link);
        if (packet || now_ms >= until_ms) {
            return packet;
        }
        int64_t wake_ms = connected && link->greet_at_ms < until_ms ? link->greet_at_ms : until_ms;
        zmq_pollitem_t polled[] = {
            {.socket = link->socket, .events = connected ? ZMQ_POLLIN : ZMQ_POLLIN | ZMQ_POLLOUT},
            {.fd = wake_fd, .events = ZMQ_POLLIN},
        };
        int ready = zmq_poll(polled, wake_fd < 0 ? 1 : 2, wake_ms > now_ms ? wake_ms - now_ms : 0);
        if (ready < 0 || polled[1].revents) {
            return NULL;
        }
        now_ms = clock_now_ms();
    }
}

// A send fails only when the connection is gone, and the next one starts with a hello.
static void note_sent(link_t *link, bool sent) {
    if (!sent) {
        link->joined = false;
        link->greet_at_ms = 0;
    }
}

void link_send(link_t *link, const message_t *message) {
    if (link->joined) {
        note_sent(link, transmit_message(link, message, NULL));
    }
}

void link_send_frame(link_t *link, slice_t frame) {
    if (link->joined) {
        note_sent(link, transmit(link, frame));
    }
}

void link_send_batch(link_t *link, message_type_t type, batch_t *batch) {
    if (link->joined && batch->count > 0) {
        note_sent(link, transmit_message(link, &(message_t){.type = type}, batch));
    }
    batch_clear(batch);
}

void link_set_progress(link_t *link, uint64_t stage, uint64_t limit_ms) {
    link->ping.stage = stage;
    link->ping.limit_ms = limit_ms;
}

bool link_is_joined(const link_t *link) {
    return link->joined;
}

const char *link_fingerprint(const link_t *link) {
    return link->fingerprint;
}
