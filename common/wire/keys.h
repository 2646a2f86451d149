// CURVE keys, and the private JSON files that hold them. docs/reference/fleet.md has the formats.
#ifndef COMMON_WIRE_KEYS_H
#define COMMON_WIRE_KEYS_H

#include "common/base/memory.h"

#include <cjson/cJSON.h>

enum { KEY_BYTES = 32, KEY_TEXT_SIZE = 41 };

// In Z85. All zeroes means that there are none.
typedef struct {
    char public_key[KEY_TEXT_SIZE];
    char secret_key[KEY_TEXT_SIZE];
    char broker_key[KEY_TEXT_SIZE]; // the broker's public one
} keys_t;

// A new pair for a peer of `broker`, or with null for a broker.
status_t keys_generate(const keys_t *broker, keys_t *keys, err_t *err);

// `path` is only for the message.
status_t keys_from_json(const cJSON *json, const char *path, keys_t *keys, err_t *err);
void keys_to_json(const keys_t *keys, cJSON *json);

// Reads a JSON object, which the caller deletes. An empty file counts as not found.
status_t keys_read_file(const char *path, cJSON **json, err_t *err);

// Replaces the file in one step. At no time can another user read it.
status_t keys_write_file(const char *path, const cJSON *json, err_t *err);

// The same, but gives OPTFLEET_REFUSED if the file exists.
status_t keys_create_file(const char *path, const cJSON *json, err_t *err);

// The key file to use, or null: `named`, or else $OPTFLEET_KEYS. That does not apply to ipc, so
// that a private fleet still starts where it is set.
const char *keys_choose_file(const char *named, const char *endpoint);

static inline bool keys_are_set(const keys_t *keys) {
    return keys->secret_key[0] != '\0';
}

#endif
