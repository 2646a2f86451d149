// Where a broker is and which keys open it: from an endpoint, or from a broker's endpoint file.
#ifndef COMMON_WIRE_ADDRESS_H
#define COMMON_WIRE_ADDRESS_H

#include "common/wire/keys.h"

enum { ENDPOINT_SIZE = 512 };

// Unused bytes are zero, so two can be compared whole.
typedef struct {
    char endpoint[ENDPOINT_SIZE];
    keys_t keys;
} address_t;

// The path of the endpoint file that a user's `target` names, or null if it is an endpoint.
const char *address_file(const char *target);

// Reads the contents of an endpoint file into a zeroed `address`. `path` is only for the message.
status_t address_from_json(const cJSON *json, const char *path, address_t *address, err_t *err);

// Keys in an endpoint file come before those of `key_file`, which may be null. An endpoint file
// that is not there yet is no error: the endpoint is then empty.
status_t address_resolve(const char *target, const char *key_file, address_t *address, err_t *err);

#endif
