#include "common/wire/address.h"

const char *address_file(const char *target) {
    if (slice_starts_with(slice_of(target), "file://")) {
        return target + strlen("file://");
    }
    bool is_path = strchr(target, '/') || text_ends_with(target, ".json");
    return is_path && !strstr(target, ":/") ? target : NULL;
}

static status_t set_endpoint(address_t *address, const char *endpoint, err_t *err) {
    if (!*endpoint || strlen(endpoint) >= ENDPOINT_SIZE) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "cannot connect to '%.200s': an endpoint is tcp://HOST:PORT or ipc://PATH",
                       endpoint);
    }
    memcpy(address->endpoint, endpoint, strlen(endpoint));
    return OPTFLEET_OK;
}

status_t address_from_json(const cJSON *json, const char *path, address_t *address, err_t *err) {
    const char *endpoint = cJSON_GetStringValue(cJSON_GetObjectItem(json, "endpoint"));
    if (!endpoint) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "%s names no endpoint; a broker writes such a file with --endpoint-file",
                       path);
    }
    TRY(set_endpoint(address, endpoint, err));
    return cJSON_HasObjectItem(json, "secret") ? keys_from_json(json, path, &address->keys, err)
                                               : OPTFLEET_OK;
}

static status_t read_endpoint_file(const char *path, address_t *address, err_t *err) {
    cJSON *json = NULL;
    status_t status = keys_read_file(path, &json, err);
    if (status == OPTFLEET_OK) {
        status = address_from_json(json, path, address, err);
    }
    cJSON_Delete(json);
    return status == OPTFLEET_NOT_FOUND ? OPTFLEET_OK : status;
}

status_t address_resolve(const char *target, const char *key_file, address_t *address, err_t *err) {
    *address = (address_t){0};
    if (strchr(target, ',') && !slice_starts_with(slice_of(target), "ipc://")) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "a worker or logger serves one broker, and '%.200s' names several", target);
    }
    const char *path = address_file(target);
    TRY(path ? read_endpoint_file(path, address, err) : set_endpoint(address, target, err));
    key_file = keys_choose_file(key_file, address->endpoint);
    if (!key_file || keys_are_set(&address->keys)) {
        return OPTFLEET_OK;
    }
    cJSON *json = NULL;
    TRY(keys_read_file(key_file, &json, err));
    status_t status = keys_from_json(json, key_file, &address->keys, err);
    cJSON_Delete(json);
    return status;
}
