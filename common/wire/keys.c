#include "common/wire/keys.h"

#include "common/os/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <zmq.h>

static status_t no_curve(err_t *err) {
    return err_set(err, OPTFLEET_SYSTEM, "this libzmq has no CURVE; install one with libsodium");
}

status_t keys_generate(const keys_t *broker, keys_t *keys, err_t *err) {
    if (zmq_curve_keypair(keys->public_key, keys->secret_key) != 0) {
        return no_curve(err);
    }
    memcpy(keys->broker_key, (broker ? broker : keys)->public_key, KEY_TEXT_SIZE);
    return OPTFLEET_OK;
}

static status_t read_key(const cJSON *json, const char *name, const char *path, char *key,
                         err_t *err) {
    static const char Z85[] = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                              ".-:+=^!/*?&<>()[]{}@%$#";
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(json, name));
    uint8_t bytes[KEY_BYTES];
    if (!text || strlen(text) != KEY_TEXT_SIZE - 1 || text[strspn(text, Z85)] ||
        !zmq_z85_decode(bytes, text)) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "%s has no valid '%s' key; 'optfleet keygen' makes key files", path, name);
    }
    memcpy(key, text, KEY_TEXT_SIZE);
    return OPTFLEET_OK;
}

status_t keys_from_json(const cJSON *json, const char *path, keys_t *keys, err_t *err) {
    TRY(read_key(json, "public", path, keys->public_key, err));
    TRY(read_key(json, "secret", path, keys->secret_key, err));
    TRY(read_key(json, "broker", path, keys->broker_key, err));
    char derived[KEY_TEXT_SIZE];
    if (zmq_curve_public(derived, keys->secret_key) != 0) {
        return no_curve(err);
    }
    if (strcmp(derived, keys->public_key) != 0) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "the keys in %s are not a pair; 'optfleet keygen' makes key files", path);
    }
    return OPTFLEET_OK;
}

void keys_to_json(const keys_t *keys, cJSON *json) {
    cJSON_AddStringToObject(json, "public", keys->public_key);
    cJSON_AddStringToObject(json, "secret", keys->secret_key);
    cJSON_AddStringToObject(json, "broker", keys->broker_key);
}

status_t keys_read_file(const char *path, cJSON **json, err_t *err) {
    SCOPED_BUFFER content = {0};
    status_t status = file_read(path, 4 * MIB, &content, err);
    *json = status == OPTFLEET_OK ? cJSON_ParseWithLength(content.data, content.size) : NULL;
    if (status == OPTFLEET_OK && content.size == 0) {
        status = err_set(err, OPTFLEET_NOT_FOUND, "%s is empty", path);
    } else if (status == OPTFLEET_OK && !cJSON_IsObject(*json)) {
        cJSON_Delete(*json);
        *json = NULL;
        status = err_set(err, OPTFLEET_BAD_ARGUMENT,
                         "%s is not a file from 'optfleet keygen' or --endpoint-file", path);
    }
    return status;
}

// link() is exclusive over NFS too. A file system that has no links gets a plain rename.
static int move_unless_taken(const char *from, const char *to) {
    if (link(from, to) == 0) {
        unlink(from);
        return 0;
    }
    return errno == EEXIST ? -1 : rename(from, to);
}

static status_t write_file(const char *path, const cJSON *json,
                           int (*move)(const char *, const char *), err_t *err) {
    TRY(file_make_parents(path, err));
    SCOPED_TEXT text = memory_check(cJSON_Print(json));
    SCOPED_TEXT partial = text_format("%s.XXXXXX", path);
    int fd = mkostemp(partial, O_CLOEXEC);
    status_t status = OPTFLEET_OK;
    if (fd < 0 || !file_write_all(fd, slice_of(text)) || !file_write_all(fd, slice_of("\n")) ||
        fsync(fd) != 0 || move(partial, path) != 0) {
        status = err_set(err, errno == EEXIST ? OPTFLEET_REFUSED : OPTFLEET_SYSTEM,
                         "cannot write %s: %s", path, strerror(errno));
    }
    if (fd >= 0 && status != OPTFLEET_OK) {
        unlink(partial);
    }
    file_close(fd);
    return status;
}

status_t keys_write_file(const char *path, const cJSON *json, err_t *err) {
    return write_file(path, json, rename, err);
}

status_t keys_create_file(const char *path, const cJSON *json, err_t *err) {
    return write_file(path, json, move_unless_taken, err);
}

const char *keys_choose_file(const char *named, const char *endpoint) {
    bool is_ipc = slice_starts_with(slice_of(endpoint), "ipc://");
    const char *path = named || is_ipc ? named : getenv("OPTFLEET_KEYS");
    return path && *path ? path : NULL;
}
