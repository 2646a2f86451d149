#include "broker/auth.h"

#include "common/base/memory.h"
#include "common/os/diag.h"

#include <czmq.h>

enum { COMPLAINT_GAP_MS = 1000, REQUESTS_PER_WAKE = 256 };
enum { ZAP_VERSION, ZAP_ID, ZAP_DOMAIN, ZAP_ADDRESS, ZAP_ROUTE, ZAP_MECHANISM, ZAP_KEY };

struct auth {
    zsock_t *socket;
    const char *key_file;
    cJSON *contents;
    keys_t own;
    keys_t guest;
    int64_t complain_ms;
};

static status_t load(auth_t *auth, err_t *err) {
    if (!auth->key_file) {
        TRY(keys_generate(NULL, &auth->own, err));
        return keys_generate(&auth->own, &auth->guest, err);
    }
    TRY(keys_read_file(auth->key_file, &auth->contents, err));
    TRY(keys_from_json(auth->contents, auth->key_file, &auth->own, err));
    if (!cJSON_IsObject(cJSON_GetObjectItem(auth->contents, "allow"))) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "%s has no allow-list; a broker needs the broker.key of 'optfleet keygen'",
                       auth->key_file);
    }
    return OPTFLEET_OK;
}

static status_t start(auth_t *auth, err_t *err) {
    TRY(load(auth, err));
    auth->socket = zsock_new_rep("@inproc://zeromq.zap.01");
    if (!auth->socket) {
        return err_set(err, OPTFLEET_SYSTEM, "cannot open a socket: %s", zmq_strerror(errno));
    }
    zsock_set_rcvtimeo(auth->socket, 0);
    return OPTFLEET_OK;
}

status_t auth_open(const char *key_file, auth_t **auth, err_t *err) {
    *auth = memory_new(1, sizeof **auth);
    (*auth)->key_file = key_file;
    status_t status = start(*auth, err);
    if (status != OPTFLEET_OK) {
        auth_close(auth);
    }
    return status;
}

void auth_close(auth_t **auth) {
    if (*auth) {
        zsock_destroy(&(*auth)->socket);
        cJSON_Delete((*auth)->contents);
        free(*auth);
        *auth = NULL;
    }
}

void auth_protect(const auth_t *auth, void *socket) {
    // Going on without one of these would leave the door open.
    INVARIANT(zmq_setsockopt(socket, ZMQ_ZAP_DOMAIN, "optfleet", strlen("optfleet")) == 0);
    INVARIANT(zmq_setsockopt(socket, ZMQ_CURVE_SERVER, &(int){1}, sizeof(int)) == 0);
    INVARIANT(zmq_setsockopt(socket, ZMQ_CURVE_SECRETKEY, auth->own.secret_key, KEY_TEXT_SIZE) ==
              0);
}

const keys_t *auth_guest(const auth_t *auth) {
    return &auth->guest;
}

void *auth_socket(const auth_t *auth) {
    return zsock_resolve(auth->socket);
}

// A file that cannot be read just now must not lock a whole fleet out.
static void refresh(auth_t *auth) {
    cJSON *contents = NULL;
    if (auth->key_file && keys_read_file(auth->key_file, &contents, NULL) == OPTFLEET_OK) {
        cJSON_Delete(auth->contents);
        auth->contents = contents;
    }
}

static bool is_allowed(const auth_t *auth, const char *key) {
    const cJSON *entry = NULL;
    cJSON_ArrayForEach(entry, cJSON_GetObjectItem(auth->contents, "allow")) {
        if (slice_is(slice_of(cJSON_GetStringValue(entry)), key)) {
            return true;
        }
    }
    return strcmp(key, auth->own.public_key) == 0 || strcmp(key, auth->guest.public_key) == 0;
}

static slice_t part_of(zmsg_t *request, size_t index) {
    zframe_t *frame = zmsg_first(request);
    for (size_t i = 0; i < index && frame; i++) {
        frame = zmsg_next(request);
    }
    return frame ? (slice_t){(const char *)zframe_data(frame), zframe_size(frame)} : (slice_t){0};
}

static bool admits(auth_t *auth, zmsg_t *request, int64_t now_ms) {
    slice_t bytes = part_of(request, ZAP_KEY);
    char key[KEY_TEXT_SIZE] = "";
    if (bytes.size == KEY_BYTES && zmq_z85_encode(key, (const uint8_t *)bytes.data, KEY_BYTES) &&
        is_allowed(auth, key)) {
        return true;
    }
    if (now_ms >= auth->complain_ms) {
        auth->complain_ms = now_ms + COMPLAINT_GAP_MS;
        char text[200];
        slice_t address = part_of(request, ZAP_ADDRESS);
        text_print(text, sizeof text, "the key %s from %.*s is not on the allow-list", key,
                   SLICE_ARGS(address));
        diag_event("broker", "key_denied", text);
    }
    return false;
}

void auth_serve(auth_t *auth, int64_t now_ms) {
    refresh(auth);
    for (size_t i = 0; i < REQUESTS_PER_WAKE; i++) {
        zmsg_t *request = zmsg_recv(auth->socket);
        if (!request) {
            return;
        }
        slice_t id = part_of(request, ZAP_ID);
        zsock_send(auth->socket, "sbssss", "1.0", id.data, id.size,
                   admits(auth, request, now_ms) ? "200" : "400", "", "", "");
        zmsg_destroy(&request);
    }
}
