#include "broker/endpoint_file.h"

#include "common/os/clock.h"
#include "common/os/diag.h"
#include "common/wire/dial.h"
#include "common/wire/message.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zmq.h>

enum {
    GREETING_START = 0xff, // of ZeroMQ's wire protocol
    ENDINGS = ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_DISCONNECTED | ZMQ_EVENT_HANDSHAKE_SUCCEEDED,
};

typedef enum { OWNER_ALIVE, OWNER_GONE, OWNER_SILENT } owner_t;

// A raw socket gives each piece after a route, and an empty one on connecting.
static bool was_greeted(void *socket) {
    uint8_t first = 0;
    while (zmq_recv(socket, NULL, 0, ZMQ_DONTWAIT) >= 0) {
        if (zmq_recv(socket, &first, 1, ZMQ_DONTWAIT) > 0) {
            break;
        }
    }
    return first == GREETING_START;
}

static owner_t await_answer(void *socket, void *monitor, bool has_keys) {
    zmq_pollitem_t polled[] = {{.socket = monitor, .events = ZMQ_POLLIN},
                               {.socket = socket, .events = ZMQ_POLLIN}};
    int64_t until_ms = clock_now_ms() + SILENCE_LIMIT_MS;
    for (int64_t left_ms = SILENCE_LIMIT_MS; left_ms > 0; left_ms = until_ms - clock_now_ms()) {
        zmq_poll(polled, has_keys ? 1 : 2, left_ms);
        if (!has_keys && was_greeted(socket)) {
            return OWNER_ALIVE;
        }
        uint16_t event = 0;
        if (zmq_recv(monitor, &event, sizeof event, ZMQ_DONTWAIT) >= 0) {
            return event == ZMQ_EVENT_HANDSHAKE_SUCCEEDED ? OWNER_ALIVE : OWNER_GONE;
        }
    }
    return OWNER_SILENT;
}

// Keys in the file fit only its own broker. Without any, the greeting has to do, since the broker
// may want keys that we lack. No message is sent, so its core never hears of this.
static owner_t probe(const address_t *address) {
    bool has_keys = keys_are_set(&address->keys);
    void *context = memory_check(zmq_ctx_new());
    void *socket = memory_check(zmq_socket(context, has_keys ? ZMQ_DEALER : ZMQ_STREAM));
    void *monitor = memory_check(zmq_socket(context, ZMQ_PAIR));
    dial_configure(socket, address, has_keys);
    zmq_setsockopt(socket, ZMQ_CONNECT_TIMEOUT, &(int){0}, sizeof(int));
    zmq_setsockopt(monitor, ZMQ_LINGER, &(int){0}, sizeof(int));
    bool dialled = zmq_socket_monitor(socket, "inproc://monitor", ENDINGS) == 0 &&
                   zmq_connect(monitor, "inproc://monitor") == 0 &&
                   zmq_connect(socket, address->endpoint) == 0;
    owner_t owner = dialled ? await_answer(socket, monitor, has_keys) : OWNER_GONE;
    zmq_socket_monitor(socket, NULL, 0);
    zmq_close(socket);
    zmq_close(monitor);
    while (zmq_ctx_term(context) != 0 && errno == EINTR) {
    }
    return owner;
}

static status_t check_abandoned(const char *path, const cJSON *present, err_t *err) {
    address_t address = {0};
    err_t damage;
    if (address_from_json(present, path, &address, &damage) != OPTFLEET_OK) {
        return OPTFLEET_OK; // it leads no peer anywhere
    }
    owner_t owner = probe(&address);
    if (owner == OWNER_ALIVE) {
        return err_set(err, OPTFLEET_REFUSED,
                       "%s names a broker that is running, at %s; stop that one, or give this one "
                       "another --endpoint-file",
                       path, address.endpoint);
    }
    if (owner == OWNER_SILENT) {
        diag("broker", "taking over %s: its broker, at %s, has not answered in %d s", path,
             address.endpoint, SILENCE_LIMIT_MS / 1000);
    }
    return OPTFLEET_OK;
}

status_t endpoint_file_inspect(const char *path, cJSON **stale, err_t *err) {
    struct stat info;
    bool is_special = stat(path, &info) == 0 && !S_ISREG(info.st_mode);
    *stale = NULL;
    if (!is_special && keys_read_file(path, stale, NULL) == OPTFLEET_NOT_FOUND) {
        return OPTFLEET_OK;
    }
    // A slip such as --endpoint-file run.db must not cost the user that file.
    if (!cJSON_HasObjectItem(*stale, "endpoint")) {
        return err_set(
            err, OPTFLEET_BAD_ARGUMENT,
            "cannot replace %s: it is not an endpoint file of yours; choose another path", path);
    }
    return check_abandoned(path, *stale, err);
}

status_t endpoint_file_write(const char *path, const cJSON *stale, const cJSON *content,
                             err_t *err) {
    struct stat info;
    bool is_blank = lstat(path, &info) == 0 &&
                    (stat(path, &info) != 0 || (S_ISREG(info.st_mode) && info.st_size == 0));
    if (is_blank) {
        unlink(path); // as from mktemp, or a link to nothing
    } else if (stale) {
        endpoint_file_remove(path, stale);
    }
    status_t status = keys_create_file(path, content, err);
    if (status == OPTFLEET_REFUSED) {
        return err_set(err, status,
                       "another broker has just written %s; start only one, or give each its own "
                       "--endpoint-file",
                       path);
    }
    return status;
}

void endpoint_file_remove(const char *path, const cJSON *content) {
    cJSON *present = NULL;
    if (keys_read_file(path, &present, NULL) == OPTFLEET_OK &&
        cJSON_Compare(present, content, true)) {
        unlink(path);
    }
    cJSON_Delete(present);
}
