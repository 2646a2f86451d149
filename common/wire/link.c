#include "common/wire/link.h"

#include "common/os/clock.h"
#include "common/os/diag.h"
#include "common/os/host.h"
#include "common/wire/dial.h"

#include <czmq.h>

enum { GOODBYE_LINGER_MS = 100, TEND_MS = 25, DOUBT_MS = 3 * PING_INTERVAL_MS };

struct link {
    dial_t *dial;
    role_t role;
    char name[WIRE_MAX_NAME_BYTES + 1];
    char fingerprint[WIRE_MAX_NAME_BYTES + 1];
    uint64_t supervisor_pid;
    const death_t *death;
    bool joined;
    int64_t greet_at_ms; // when the next ping or hello is due
    int64_t heard_ms;
    int64_t tend_at_ms;
    digest_t told_trouble;
    bool timing_only;
    digest_t build;
    digest_t generators;
    message_t ping;
    buffer_t scratch;
};

static bool transmit(const link_t *link, slice_t frame) {
    void *socket = dial_socket(link->dial);
    int sent = -1;
    while (socket && (sent = zmq_send(socket, frame.data, frame.size, ZMQ_DONTWAIT)) < 0 &&
           errno == EINTR) {
    }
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
        .timing_only = link->timing_only,
        .build = link->build,
        .generators = link->generators,
    };
    return transmit_message(link, &hello, NULL);
}

status_t link_open(const link_options_t *options, link_t **link, err_t *err) {
    dial_t *dial = NULL;
    TRY(dial_open(options->endpoint, options->keys, &dial, err));
    link_t *made = memory_new(1, sizeof *made);
    made->dial = dial;
    made->role = options->role;
    made->build = options->build;
    made->generators = options->generators;
    made->supervisor_pid = options->supervisor_pid;
    made->death = options->death;
    made->timing_only = options->timing_only;
    made->ping.type = MESSAGE_PING;
    text_print(made->name, sizeof made->name, "%s", options->name);
    text_print(made->fingerprint, sizeof made->fingerprint, "%s",
               options->fingerprint ? options->fingerprint : "");
    *link = made;
    return OPTFLEET_OK;
}

void link_close(link_t **link) {
    link_t *closed = *link;
    *link = NULL;
    if (!closed) {
        return;
    }
    bool said = closed->joined && transmit_message(closed, &(message_t){.type = MESSAGE_BYE}, NULL);
    dial_close(&closed->dial, said ? GOODBYE_LINGER_MS : 0);
    buffer_release(&closed->scratch);
    free(closed);
}

// Returns false if a ping or hello is due but there is no connection to send it on.
static bool greet(link_t *link, int64_t now_ms) {
    if (now_ms < link->greet_at_ms) {
        return true;
    }
    if (link->joined && link->role == ROLE_WORKER) {
        link->ping.resident_bytes = host_resident_bytes(getpid());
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

static packet_t *take_waiting(link_t *link, int64_t now_ms) {
    void *socket = dial_socket(link->dial);
    for (zframe_t *frame = NULL; socket && (frame = zframe_recv(socket));) {
        link->heard_ms = now_ms;
        packet_t *packet = packet_decode(&frame, NULL);
        if (packet && track(link, &packet->message)) {
            return packet;
        }
        packet_release(&packet);
    }
    return NULL;
}

static void tell_trouble(link_t *link) {
    const char *trouble = dial_trouble(link->dial);
    digest_t digest = digest_of(slice_of(trouble));
    if (*trouble && link->role != ROLE_CLIENT && !digest_equal(&digest, &link->told_trouble)) {
        diag_event(link->role == ROLE_WORKER ? "worker" : "logger", "waiting", trouble);
    }
    link->told_trouble = digest;
}

// A connection to a host that has vanished looks open for a long time, so silence is doubt enough.
static bool is_in_doubt(const link_t *link, int64_t now_ms) {
    return !link->joined || now_ms - link->heard_ms > DOUBT_MS;
}

// Returns a refusal, or null.
static packet_t *tend(link_t *link, int64_t now_ms) {
    if (!is_in_doubt(link, now_ms) || now_ms < link->tend_at_ms) {
        return NULL;
    }
    link->tend_at_ms = now_ms + TEND_MS;
    err_t err = {0};
    if (dial_tend(link->dial, now_ms, &err)) {
        link->joined = false;
        link->greet_at_ms = 0;
    }
    tell_trouble(link);
    if (err.status == OPTFLEET_OK) {
        return NULL;
    }
    link->scratch.size = 0;
    encode_message(&link->scratch, &(message_t){.type = MESSAGE_REFUSED,
                                                .error = err.status,
                                                .message = slice_of(err.message)});
    zframe_t *frame = zframe_new(link->scratch.data, link->scratch.size);
    return packet_decode(&frame, NULL);
}

// Returns a message, or else says what to wait for and lowers `*wake_ms`.
static packet_t *serve(link_t *link, int64_t now_ms, zmq_pollitem_t *polled, int64_t *wake_ms) {
    bool connected = greet(link, now_ms);
    packet_t *packet = take_waiting(link, now_ms);
    packet = packet ? packet : tend(link, now_ms);
    int64_t due_ms = connected ? link->greet_at_ms : INT64_MAX;
    if (is_in_doubt(link, now_ms) && link->tend_at_ms < due_ms) {
        due_ms = link->tend_at_ms;
    }
    *wake_ms = due_ms < *wake_ms ? due_ms : *wake_ms;
    *polled = (zmq_pollitem_t){.socket = dial_socket(link->dial),
                               .fd = -1,
                               .events = connected ? ZMQ_POLLIN : ZMQ_POLLIN | ZMQ_POLLOUT};
    return packet;
}

packet_t *link_receive_any(link_t *const *links, size_t count, int64_t timeout_ms, int wake_fd,
                           size_t *index) {
    INVARIANT(count <= LINK_MOST_AT_ONCE);
    int64_t now_ms = clock_now_ms();
    for (int64_t until_ms = now_ms + timeout_ms;; now_ms = clock_now_ms()) {
        zmq_pollitem_t polled[LINK_MOST_AT_ONCE + 1];
        int64_t wake_ms = until_ms;
        for (size_t i = 0; i < count; i++) {
            *index = (*index + 1) % count;
            packet_t *packet = serve(links[*index], now_ms, &polled[i], &wake_ms);
            if (packet) {
                return packet;
            }
        }
        polled[count] = (zmq_pollitem_t){.fd = wake_fd, .events = ZMQ_POLLIN};
        if (now_ms >= until_ms ||
            zmq_poll(polled, (int)count + 1, wake_ms > now_ms ? wake_ms - now_ms : 0) < 0 ||
            polled[count].revents) {
            return NULL;
        }
    }
}

packet_t *link_receive(link_t *link, int64_t timeout_ms, int wake_fd) {
    return link_receive_any(&link, 1, timeout_ms, wake_fd, &(size_t){0});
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

void link_drain(link_t *link) {
    link->ping.draining = true;
    link_send(link, &link->ping);
}

const char *link_trouble(const link_t *link) {
    return dial_trouble(link->dial);
}

bool link_is_joined(const link_t *link) {
    return link->joined;
}

const char *link_fingerprint(const link_t *link) {
    return link->fingerprint;
}
