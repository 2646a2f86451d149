#include "cli/json.h"

#include "common/base/memory.h"

#include <endian.h>
#include <sodium.h>
#include <stdio.h>

static cJSON *json_of_vector(const optfleet_value_t *value) {
    cJSON *array = cJSON_CreateArray();
    for (size_t at = 0; at < value->bytes; at += sizeof(uint64_t)) {
        uint64_t little = 0;
        memcpy(&little, (const char *)value->data + at, sizeof little);
        cJSON_AddItemToArray(array, cJSON_CreateNumber((double)(int64_t)le64toh(little)));
    }
    return array;
}

static char *base64_of(const optfleet_value_t *value) {
    size_t size = sodium_base64_encoded_len(value->bytes, sodium_base64_VARIANT_ORIGINAL);
    return sodium_bin2base64(memory_new(size, 1), size, value->data, value->bytes,
                             sodium_base64_VARIANT_ORIGINAL);
}

cJSON *json_of_value(const optfleet_value_t *value) {
    if (value->kind == OPTFLEET_INTEGER) {
        return cJSON_CreateNumber((double)value->integer);
    }
    if (value->kind == OPTFLEET_VECTOR) {
        return json_of_vector(value);
    }
    char *text = value->kind == OPTFLEET_TEXT ? text_copy((slice_t){value->data, value->bytes})
                                              : base64_of(value);
    text_make_utf8(text);
    cJSON *json = cJSON_CreateString(text);
    free(text);
    return json;
}

cJSON *json_of_actions(const optfleet_env_t *env) {
    size_t count = optfleet_env_depth(env);
    optfleet_move_t *moves = memory_new(count, sizeof *moves);
    optfleet_env_history(env, moves);
    cJSON *array = cJSON_CreateArray();
    for (size_t i = 0; i < count; i++) {
        cJSON_AddItemToArray(array, cJSON_CreateString(moves[i].action.text));
    }
    free(moves);
    return array;
}

void json_print(cJSON **json) {
    char *text = memory_check(cJSON_PrintUnformatted(*json));
    puts(text);
    (void)fflush(stdout);
    free(text);
    cJSON_Delete(*json);
    *json = NULL;
}
