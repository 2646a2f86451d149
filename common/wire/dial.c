#include "common/wire/dial.h"

#include "common/base/memory.h"
#include "common/wire/address.h"

#include <errno.h>
#include <zmq.h>

enum {
    RECONNECT_MS = 5,
    RECONNECT_MAX_MS = 250,
    REDIAL_MS = 50,
    REREAD_MS = 200,
    // TCP backs off to minutes, so after a partition a new connection is much sooner than the old.
    CONNECT_LIMIT_MS = 2000,
    UNACKNOWLEDGED_LIMIT_MS = 10000,
    RECEIVE_QUEUE = 128,
    PROOFS_NEEDED = 2,
    MECHANISM_AT = 12, // in a greeting
    GREETING_BYTES = 64,
    FAILURES = ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
               ZMQ_EVENT_HANDSHAKE_FAILED_AUTH,
};

// A broker hangs up without a word on a peer that has the wrong public key for it, and sometimes on
// one that lacks keys. So does one that is dying, and so does a tunnel with nothing behind it. A
// probe tells them apart. It sends only the start of ZeroMQ's greeting, to which a live broker
// replies with all of its own, and that says whether it uses keys.
struct dial {
    // A context of its own, not czmq's global one: that does not survive fork(), and installs
    // signal and exit handlers that a library must not leave in its host.
    void *context;
    void *socket;
    void *monitor;
    uint64_t sockets_made;
    char *target;
    char *key_file;
    address_t address;
    bool probing;
    bool greeted;      // the probe has sent its part
    buffer_t greeting; // as much of the broker's as the probe has read
    int64_t probe_until_ms;
    unsigned proofs; // that the broker is alive, each between two hang-ups
    int64_t redial_ms;
    int64_t reread_ms;
    err_t trouble;
};

static void set_option(void *socket, int option, int value) {
    zmq_setsockopt(socket, option, &value, sizeof value);
}

static void hang_up(dial_t *dial) {
    if (dial->socket) {
        zmq_socket_monitor(dial->socket, NULL, 0);
        zmq_close(dial->socket);
    }
    if (dial->monitor) {
        zmq_close(dial->monitor);
    }
    dial->socket = dial->monitor = NULL;
    dial->greeted = false;
    buffer_release(&dial->greeting);
}

void dial_configure(void *socket, const address_t *address, bool with_keys) {
    // Nothing queues up for a broker that is away. While it is there, credits bound what is sent.
    set_option(socket, ZMQ_IMMEDIATE, 1);
    set_option(socket, ZMQ_SNDHWM, 0);
    set_option(socket, ZMQ_RCVHWM, RECEIVE_QUEUE);
    set_option(socket, ZMQ_RCVTIMEO, 0);
    set_option(socket, ZMQ_LINGER, 0);
    set_option(socket, ZMQ_RECONNECT_IVL, RECONNECT_MS);
    set_option(socket, ZMQ_RECONNECT_IVL_MAX, RECONNECT_MAX_MS);
    set_option(socket, ZMQ_CONNECT_TIMEOUT, CONNECT_LIMIT_MS);
    set_option(socket, ZMQ_TCP_MAXRT, UNACKNOWLEDGED_LIMIT_MS);
    set_option(socket, ZMQ_IPV6, strchr(address->endpoint, '[') != NULL);
    if (with_keys) {
        zmq_setsockopt(socket, ZMQ_CURVE_SERVERKEY, address->keys.broker_key, KEY_TEXT_SIZE);
        zmq_setsockopt(socket, ZMQ_CURVE_PUBLICKEY, address->keys.public_key, KEY_TEXT_SIZE);
        zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, address->keys.secret_key, KEY_TEXT_SIZE);
    }
}

static bool open_sockets(dial_t *dial) {
    char name[48];
    text_print(name, sizeof name, "inproc://monitor-%llu",
               (unsigned long long)++dial->sockets_made);
    dial->socket = zmq_socket(dial->context, dial->probing ? ZMQ_STREAM : ZMQ_DEALER);
    dial->monitor = zmq_socket(dial->context, ZMQ_PAIR);
    if (!dial->socket || !dial->monitor) {
        return false;
    }
    set_option(dial->monitor, ZMQ_RCVHWM, 0); // a full monitor would block ZeroMQ's own thread
    set_option(dial->monitor, ZMQ_LINGER, 0);
    return zmq_socket_monitor(dial->socket, name, FAILURES | ZMQ_EVENT_HANDSHAKE_SUCCEEDED) == 0 &&
           zmq_connect(dial->monitor, name) == 0;
}

static status_t connect_socket(dial_t *dial, err_t *err) {
    const address_t *address = &dial->address;
    if (!address->endpoint[0]) {
        err_format(&dial->trouble, OPTFLEET_NOT_FOUND, "the endpoint file %s is not there yet",
                   address_file(dial->target));
        return OPTFLEET_OK;
    }
    if (!open_sockets(dial)) {
        return err_set(err, OPTFLEET_SYSTEM, "cannot open a socket: %s", zmq_strerror(errno));
    }
    dial_configure(dial->socket, address, keys_are_set(&address->keys) && !dial->probing);
    if (zmq_connect(dial->socket, address->endpoint) != 0) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "cannot connect to '%s': %s; an endpoint is tcp://HOST:PORT or ipc://PATH, "
                       "or the path of an endpoint file",
                       address->endpoint, zmq_strerror(errno));
    }
    return OPTFLEET_OK;
}

static status_t start(dial_t *dial, err_t *err) {
    TRY(address_resolve(dial->target, dial->key_file, &dial->address, err));
    dial->context = zmq_ctx_new();
    if (!dial->context) {
        return err_set(err, OPTFLEET_SYSTEM, "cannot open a socket: %s", zmq_strerror(errno));
    }
    return connect_socket(dial, err);
}

status_t dial_open(const char *target, const char *key_file, dial_t **dial, err_t *err) {
    *dial = memory_new(1, sizeof **dial);
    (*dial)->target = text_copy(slice_of(target));
    (*dial)->key_file = key_file ? text_copy(slice_of(key_file)) : NULL;
    status_t status = start(*dial, err);
    if (status != OPTFLEET_OK) {
        dial_close(dial, 0);
    }
    return status;
}

void dial_close(dial_t **dial, int linger_ms) {
    dial_t *closed = *dial;
    *dial = NULL;
    if (!closed) {
        return;
    }
    if (closed->socket) {
        set_option(closed->socket, ZMQ_LINGER, linger_ms);
    }
    hang_up(closed);
    while (closed->context && zmq_ctx_term(closed->context) != 0 && errno == EINTR) {
    }
    free(closed->target);
    free(closed->key_file);
    free(closed);
}

void *dial_socket(const dial_t *dial) {
    return dial->probing ? NULL : dial->socket;
}

const char *dial_trouble(const dial_t *dial) {
    return dial->trouble.message;
}

typedef struct {
    uint16_t kind; // 0: none
    uint32_t detail;
} event_t;

// The latest one. Each is a frame of kind and detail, and then one with the endpoint.
static event_t take_events(const dial_t *dial) {
    event_t event = {0};
    char frame[sizeof event.kind + sizeof event.detail];
    while (dial->monitor && zmq_recv(dial->monitor, frame, sizeof frame, ZMQ_DONTWAIT) >= 0) {
        memcpy(&event.kind, frame, sizeof event.kind);
        memcpy(&event.detail, frame + sizeof event.kind, sizeof event.detail);
        while (zmq_recv(dial->monitor, frame, sizeof frame, 0) < 0 && errno == EINTR) {
        }
    }
    return event;
}

typedef enum { KEYS_UNKNOWN, KEYS_USED, KEYS_UNUSED } key_use_t;

// Returns true once the probe is over. A raw socket gives a connection's id, and then its bytes.
static bool follow_probe(dial_t *dial, int64_t now_ms, key_use_t *use) {
    static const char START[] = {'\xff', 0, 0, 0, 0, 0, 0, 0, 0, 0x7f, 3};
    char id[GREETING_BYTES];
    char data[GREETING_BYTES];
    for (int id_size; (id_size = zmq_recv(dial->socket, id, sizeof id, 0)) >= 0;) {
        int size = zmq_recv(dial->socket, data, sizeof data, 0);
        if (!dial->greeted) {
            dial->greeted = true;
            zmq_send(dial->socket, id, (size_t)id_size, ZMQ_SNDMORE | ZMQ_DONTWAIT);
            zmq_send(dial->socket, START, sizeof START, ZMQ_DONTWAIT);
        } else if (size <= 0 || size > GREETING_BYTES) {
            return true; // it hung up, or is no broker
        }
        buffer_append(&dial->greeting, data, size > 0 ? (size_t)size : 0);
        if (dial->greeting.size >= GREETING_BYTES) {
            const char *mechanism = dial->greeting.data + MECHANISM_AT;
            *use = strcmp(mechanism, "CURVE") == 0  ? KEYS_USED
                   : strcmp(mechanism, "NULL") == 0 ? KEYS_UNUSED
                                                    : KEYS_UNKNOWN;
            return true;
        }
    }
    return now_ms >= dial->probe_until_ms;
}

// Returns what a probe proves to be wrong with the keys, or null.
static const char *judge(dial_t *dial, key_use_t use) {
    if (!keys_are_set(&dial->address.keys)) {
        return use == KEYS_USED ? "it needs keys; name a key file with --keys or $OPTFLEET_KEYS"
                                : NULL;
    }
    dial->proofs += use == KEYS_USED;
    return use == KEYS_UNUSED ? "it uses no keys; leave out --keys and unset $OPTFLEET_KEYS" : NULL;
}

static void follow_handshakes(dial_t *dial, int64_t now_ms, err_t *refusal) {
    event_t event = take_events(dial);
    const char *why = NULL;
    if (dial->probing) {
        key_use_t use = KEYS_UNKNOWN;
        if (!dial->socket || !follow_probe(dial, now_ms, &use)) {
            return;
        }
        dial->probing = false;
        why = judge(dial, use);
    } else if (event.kind == 0) {
        return;
    } else if (event.kind == ZMQ_EVENT_HANDSHAKE_SUCCEEDED) {
        dial->proofs = 0;
        dial->trouble = (err_t){0};
        return;
    } else if (event.kind == ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) {
        why = "this key is not on its allow-list; get one from 'optfleet keygen --peer'";
    } else if (dial->proofs >= PROOFS_NEEDED) {
        why = "these keys were made for another broker; get this one's";
    } else {
        dial->probing = true;
        dial->probe_until_ms = now_ms + CONNECT_LIMIT_MS;
    }
    // After some failures ZeroMQ never connects again, and after others it does so at once.
    hang_up(dial);
    dial->redial_ms = now_ms + (why ? RECONNECT_MAX_MS : REDIAL_MS);
    if (why && address_file(dial->target) && event.kind != ZMQ_EVENT_HANDSHAKE_FAILED_AUTH) {
        err_format(&dial->trouble, OPTFLEET_REFUSED,
                   "%s may be left from an earlier run; the broker at %s refused: %s", dial->target,
                   dial->address.endpoint, why);
    } else if (why) {
        err_format(refusal, OPTFLEET_REFUSED, "%s", why);
    }
}

static void follow_file(dial_t *dial, int64_t now_ms) {
    if (!address_file(dial->target) || now_ms < dial->reread_ms) {
        return;
    }
    dial->reread_ms = now_ms + REREAD_MS;
    address_t found;
    err_t err;
    if (address_resolve(dial->target, dial->key_file, &found, &err) != OPTFLEET_OK) {
        dial->trouble = err;
    } else if (found.endpoint[0] && memcmp(&found, &dial->address, sizeof found) != 0) {
        hang_up(dial);
        dial->address = found;
        dial->probing = false;
        dial->proofs = 0;
        dial->redial_ms = now_ms;
        dial->trouble = (err_t){0};
    }
}

bool dial_tend(dial_t *dial, int64_t now_ms, err_t *refusal) {
    bool had_socket = dial->socket != NULL;
    follow_file(dial, now_ms);
    follow_handshakes(dial, now_ms, refusal);
    if (dial->socket) {
        return false;
    }
    if (dial->address.endpoint[0] && now_ms >= dial->redial_ms &&
        connect_socket(dial, &dial->trouble) != OPTFLEET_OK) {
        hang_up(dial);
        dial->redial_ms = now_ms + RECONNECT_MAX_MS;
    }
    return had_socket || dial->socket;
}
