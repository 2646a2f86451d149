#include "cli/views.h"

#include "cli/graph.h"
#include "cli/json.h"
#include "common/env/entries.h"

status_t views_prepare(views_t *views, const char *name, err_t *err) {
    space_t space = SPACE_COUNT;
    TRY(query_parse(slice_of(name), &(query_t){0}, err));
    TRY(space_find(slice_of(name), &space, err));
    if (space == SPACE_BITCODE_FILE) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "for a BitcodeFile, give -o FILE.bc");
    }
    bool encodes = space == SPACE_INST2VEC || space == SPACE_INST2VEC_INDICES;
    return encodes && !views->inst2vec ? optfleet_inst2vec_open(&views->inst2vec, err)
                                       : OPTFLEET_OK;
}

void views_release(views_t *views) {
    optfleet_inst2vec_destroy(&views->inst2vec);
}

// A list without a `suffix`, and otherwise an object whose keys are the entries' names with it.
static cJSON *of_counts(space_t space, slice_t data, bool shares, const char *suffix) {
    array_t counts = {.element_bytes = sizeof(int64_t), .data = data};
    int64_t divisor = shares && array_number(counts, 0) > 1 ? array_number(counts, 0) : 1;
    cJSON *json = suffix ? cJSON_CreateObject() : cJSON_CreateArray();
    for (size_t i = shares; i < array_count(counts); i++) {
        cJSON *number = cJSON_CreateNumber((double)array_number(counts, i) / (double)divisor);
        if (suffix) {
            char key[64];
            text_print(key, sizeof key, "%s%s", entries_name(space, i), suffix);
            cJSON_AddItemToObject(json, key, number);
        } else {
            cJSON_AddItemToArray(json, number);
        }
    }
    return json;
}

static cJSON *of_lines(slice_t text) {
    cJSON *lines = cJSON_CreateArray();
    for (size_t at = 0; at < text.size;) {
        const char *end = memchr(text.data + at, '\n', text.size - at);
        slice_t line = {text.data + at, end ? (size_t)(end - text.data) - at : text.size - at};
        cJSON_AddItemToArray(lines, json_of_slice(line));
        at += line.size + 1;
    }
    return lines;
}

static cJSON *of_statements(const views_t *views, const optfleet_value_t *value, bool vectors) {
    size_t count = optfleet_inst2vec_encode(views->inst2vec, value, false, NULL, 0);
    int64_t *indices = memory_new(count, sizeof *indices);
    optfleet_inst2vec_encode(views->inst2vec, value, false, indices, count);
    cJSON *list = cJSON_CreateArray();
    for (size_t i = 0; i < count; i++) {
        const float *row =
            optfleet_inst2vec_vectors(views->inst2vec) + indices[i] * OPTFLEET_INST2VEC_WIDTH;
        cJSON_AddItemToArray(list, vectors ? cJSON_CreateFloatArray(row, OPTFLEET_INST2VEC_WIDTH)
                                           : cJSON_CreateNumber((double)indices[i]));
    }
    free(indices);
    return list;
}

// Four lists, or a list of rows of four.
static cJSON *of_tokens(slice_t arrays, bool rows) {
    static const char *const KEYS[] = {"token_id", "token_kind", "token_category", "token_value"};
    cJSON *json = rows ? cJSON_CreateArray() : cJSON_CreateObject();
    cJSON *lists[COUNT_OF(KEYS)] = {0};
    for (size_t i = 0; i < COUNT_OF(KEYS) && !rows; i++) {
        lists[i] = cJSON_AddArrayToObject(json, KEYS[i]);
    }
    array_t ids = arrays_find(arrays, "token_id");
    slice_t values = arrays_find(arrays, "token_value").data;
    for (size_t i = 0, at = 0; i < array_count(ids); i++) {
        size_t id = (size_t)array_number(ids, i);
        slice_t value = {"", 0};
        if (id >= LEXED_LABEL && id <= LEXED_STRING && at < values.size) {
            value = (slice_t){values.data + at, strnlen(values.data + at, values.size - at)};
            at += value.size + 1;
        }
        cJSON *cells[] = {cJSON_CreateNumber((double)id),
                          cJSON_CreateString(entries_name(SPACE_LEXED, id)),
                          cJSON_CreateString(entries_lexed_category(id)), json_of_slice(value)};
        cJSON *row = rows ? cJSON_CreateArray() : NULL;
        for (size_t j = 0; j < COUNT_OF(KEYS); j++) {
            cJSON_AddItemToArray(rows ? row : lists[j], cells[j]);
        }
        if (rows) {
            cJSON_AddItemToArray(json, row);
        }
    }
    return json;
}

cJSON *views_render(const views_t *views, const char *name, const optfleet_value_t *value) {
    space_t space = SPACE_COUNT;
    INVARIANT(space_find(slice_of(name), &space, NULL) == OPTFLEET_OK);
    slice_t data = {value->data, value->bytes};
    switch (space) {
    case SPACE_AUTOPHASE_DICT:
        return of_counts(SPACE_AUTOPHASE, data, false, "");
    case SPACE_INSTCOUNT_DICT:
        return of_counts(SPACE_INSTCOUNT, data, false, "Count");
    case SPACE_INSTCOUNT_NORM:
        return of_counts(SPACE_INSTCOUNT, data, true, NULL);
    case SPACE_INSTCOUNT_NORM_DICT:
        return of_counts(SPACE_INSTCOUNT, data, true, "Density");
    case SPACE_PROGRAML:
    case SPACE_PROGRAML_JSON:
        return graph_as_links(data);
    case SPACE_PROGRAML_ARRAYS:
        return graph_as_lists(data);
    case SPACE_STATEMENTS:
        return of_lines(data);
    case SPACE_INST2VEC_INDICES:
    case SPACE_INST2VEC:
        return of_statements(views, value, space == SPACE_INST2VEC);
    case SPACE_LEXED:
    case SPACE_LEXED_TUPLE:
        return of_tokens(data, space == SPACE_LEXED_TUPLE);
    default: {
        cJSON *parsed = space == SPACE_CPU ? cJSON_ParseWithLength(data.data, data.size) : NULL;
        return parsed ? parsed : json_of_value(value);
    }
    }
}
