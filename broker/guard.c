#include "broker/guard.h"

#include "common/base/memory.h"
#include "common/os/diag.h"

#include <czmq.h>

enum { COMPLAINT_GAP_MS = 1000, REQUESTS_PER_WAKE = 256 };
enum { ZAP_VERSION, ZAP_ID, ZAP_DOMAIN, ZAP_ADDRESS, ZAP_ROUTE, ZAP_MECHANISM, ZAP_KEY };

struct guard {
    zsock_t *socket;
    const char *key_file;
    cJSON *contents;
    keys_t own;
    keys_t guest;
    int64_t complain_ms;
};

static status_t load(guard_t *guard, err_t *err) {
    if (!guard->key_file) {
        TRY(keys_generate(NULL, &guard->own, err));
        return keys_generate(&guard->own, &guard->guest, err);
    }
    TRY(keys_read_file(guard->key_file, &guard->contents, err));
    TRY(keys_from_json(guard->contents, guard->key_file, &guard->own, err));
    if (!cJSON_IsObject(cJSON_GetObjectItem(guard->contents, "allow"))) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "%s has no allow-list; a broker needs the broker.key of 'optfleet keygen'",
                       guard->key_file);
    }
    return OPTFLEET_OK;
}

static status_t start(guard_t *guard, err_t *err) {
    TRY(load(guard, err));
    guard->socket = zsock_new_rep("@inproc://zeromq.zap.01");
    if (!guard->socket) {
        return err_set(err, OPTFLEET_SYSTEM, "cannot open a socket: %s", zmq_strerror(errno));
    }
    zsock_set_rcvtimeo(guard->socket, 0);
    return OPTFLEET_OK;
}

status_t guard_open(const char *key_file, guard_t **guard, err_t *err) {
    *guard = memory_new(1, sizeof **guard);
    (*guard)->key_file = key_file;
    status_t status = start(*guard, err);
    if (status != OPTFLEET_OK) {
        guard_close(guard);
    }
    return status;
}

void guard_close(guard_t **guard) {
    if (*guard) {
        zsock_destroy(&(*guard)->socket);
        cJSON_Delete((*guard)->contents);
        free(*guard);
        *guard = NULL;
    }
}

void guard_protect(const guard_t *guard, void *socket) {
    // Going on without one of these would leave the door open.
    INVARIANT(zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, "optfleet", strlen("optfleet")) == 0);
    INVARIANT(zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &(int){1}, sizeof(int)) == 0);
    INVARIANT(zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, guard->own.secret_key, KEY_TEXT_SIZE) ==
              0);
}

const keys_t *guard_guest(const guard_t *guard) {
    return &guard->guest;
}

void *guard_socket(const guard_t *guard) {
    return zsock_resolve(guard->socket);
}

// A file that cannot be read just now must not lock a whole fleet out.
static void refresh(guard_t *guard) {
    cJSON *contents = NULL;
    if (guard->key_file && keys_read_file(guard->key_file, &contents, NULL) == OPTFLEET_OK) {
        cJSON_Delete(guard->contents);
        guard->contents = contents;
    }
}

static bool is_allowed(const guard_t *guard, const char *key) {
    const cJSON *entry = NULL;
    cJSON_ArrayForEach(entry, cJSON_GetObjectItem(guard->contents, "allow")) {
        if (slice_is(slice_of(cJSON_GetStringValue(entry)), key)) {
            return true;
        }
    }
    return strcmp(key, guard->own.public_key) == 0 || strcmp(key, guard->guest.public_key) == 0;
}

static slice_t part_of(zmsg_t *request, size_t index) {
    zframe_t *frame = zmsg_first(request);
    for (size_t i = 0; i < index && frame; i++) {
        frame = zmsg_next(request);
    }
    return frame ? (slice_t){(const char *)zframe_data(frame), zframe_size(frame)} : (slice_t){0};
}

static bool admits(guard_t *guard, zmsg_t *request, int64_t now_ms) {
    slice_t bytes = part_of(request, ZAP_KEY);
    char key[KEY_TEXT_SIZE] = "";
    if (bytes.size == KEY_BYTES && zmq_z85_encode(key, (const uint8_t *)bytes.data, KEY_BYTES) &&
        is_allowed(guard, key)) {
        return true;
    }
    if (now_ms >= guard->complain_ms) {
        guard->complain_ms = now_ms + COMPLAINT_GAP_MS;
        char text[200];
        slice_t address = part_of(request, ZAP_ADDRESS);
        text_print(text, sizeof text, "the key %s from %.*s is not on the allow-list", key,
                   SLICE_ARGS(address));
        diag_event("broker", "key_denied", text);
    }
    return false;
}

void guard_serve(guard_t *guard, int64_t now_ms) {
    refresh(guard);
    for (size_t i = 0; i < REQUESTS_PER_WAKE; i++) {
        zmsg_t *request = zmsg_recv(guard->socket);
        if (!request) {
            return;
        }
        slice_t id = part_of(request, ZAP_ID);
        zsock_send(guard->socket, "sbssss", "1.0", id.data, id.size,
                   admits(guard, request, now_ms) ? "200" : "400", "", "", "");
        zmsg_destroy(&request);
    }
}
