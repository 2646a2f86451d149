// JSON helpers that several commands share.
#ifndef CLI_JSON_H
#define CLI_JSON_H

#include "common/env/arrays.h"
#include "common/os/process.h"

#include <cjson/cJSON.h>
#include <optfleet.h>

// NaN unless `object` has a number under `key`.
double json_number(const cJSON *object, const char *key);

cJSON *json_of_numbers(array_t numbers);

// Bytes that are not UTF-8 become '?'.
cJSON *json_of_slice(slice_t text);

cJSON *json_of_words(const argv_t *words);

// A number, a string, an array of numbers, or for bytes a string in base64.
cJSON *json_of_value(const optfleet_value_t *value);

// The names of the actions that led to the environment's state.
cJSON *json_of_actions(const optfleet_env_t *env);

// Prints one line, at once.
void json_print(cJSON **json);

#endif
