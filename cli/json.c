#include "cli/json.h"

#include "common/base/memory.h"

#include <sodium.h>
#include <stdio.h>

double json_number(const cJSON *object, const char *key) {
    return cJSON_GetNumberValue(cJSON_GetObjectItem(object, key));
}

cJSON *json_of_numbers(array_t numbers) {
    cJSON *array = cJSON_CreateArray();
    for (size_t i = 0; i < array_count(numbers); i++) {
        cJSON_AddItemToArray(array, cJSON_CreateNumber((double)array_number(numbers, i)));
    }
    return array;
}

cJSON *json_of_slice(slice_t text) {
    SCOPED_TEXT copy = text_copy(text);
    text_make_utf8(copy);
    return cJSON_CreateString(copy);
}

cJSON *json_of_words(const argv_t *words) {
    cJSON *array = cJSON_CreateArray();
    for (size_t i = 0; i < words->count; i++) {
        cJSON_AddItemToArray(array, json_of_slice(slice_of(words->words[i])));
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
    slice_t data = {value->data, value->bytes};
    if (value->kind == OPTFLEET_VECTOR) {
        return json_of_numbers((array_t){.element_bytes = sizeof(int64_t), .data = data});
    }
    if (value->kind == OPTFLEET_REALS) {
        return value->bytes
                   ? cJSON_CreateDoubleArray(value->data, (int)(value->bytes / sizeof(double)))
                   : cJSON_CreateArray();
    }
    if (value->kind == OPTFLEET_TEXT) {
        return json_of_slice(data);
    }
    SCOPED_TEXT text = base64_of(value);
    return cJSON_CreateString(text);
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
    SCOPED_TEXT text = memory_check(cJSON_PrintUnformatted(*json));
    puts(text);
    (void)fflush(stdout);
    cJSON_Delete(*json);
    *json = NULL;
}
