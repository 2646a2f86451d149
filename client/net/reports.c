#include "client/net/reports.h"

#include <cjson/cJSON.h>

static void add_amounts(cJSON *total, const cJSON *more) {
    cJSON *amount = NULL;
    cJSON_ArrayForEach(amount, total) {
        const cJSON *other = cJSON_GetObjectItem(more, amount->string);
        if (cJSON_IsNumber(amount) && cJSON_IsNumber(other)) {
            double a = amount->valuedouble;
            double b = other->valuedouble;
            cJSON_SetNumberHelper(amount, !text_ends_with(amount->string, "_ms") ? a + b
                                          : a > b                                ? a
                                                                                 : b);
        }
    }
}

static void merge(cJSON *total, const cJSON *report) {
    cJSON *part = NULL;
    cJSON_ArrayForEach(part, total) {
        const cJSON *more = cJSON_GetObjectItem(report, part->string);
        if (cJSON_IsArray(part) && cJSON_IsArray(more)) {
            for (const cJSON *element = more->child; element; element = element->next) {
                cJSON_AddItemToArray(part, cJSON_Duplicate(element, true));
            }
        } else if (!cJSON_HasObjectItem(part, "pid")) {
            add_amounts(part, more);
        }
    }
}

char *reports_merge(shard_t *shards, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!shards[i].report) {
            return NULL;
        }
    }
    cJSON *total = memory_check(cJSON_Duplicate(shards[0].report, true));
    cJSON *each = memory_check(cJSON_CreateArray());
    for (size_t i = 0; i < count; i++) {
        if (i > 0) {
            merge(total, shards[i].report);
        }
        cJSON_AddStringToObject(shards[i].report, "endpoint", shards[i].endpoint);
        cJSON_AddItemToArray(each, shards[i].report);
        shards[i].report = NULL;
    }
    if (count > 1) {
        cJSON_AddItemToObject(total, "shards", each);
    } else {
        cJSON_Delete(each);
    }
    char *text = memory_check(cJSON_PrintUnformatted(total));
    cJSON_Delete(total);
    return text;
}
