#include "cli/graph.h"

#include "cli/json.h"

enum { WEIGHT_COLUMNS = 4 };

typedef struct {
    const char **at;
    size_t count;
} texts_t;

static texts_t read_texts(slice_t arrays, const char *name, arena_t *arena) {
    array_t array = arrays_find(arrays, name);
    slice_t data = array.element_bytes ? (slice_t){0} : array.data;
    texts_t texts = {0};
    for (size_t at = 0; at < data.size; at += strlen(data.data + at) + 1) {
        texts.count++;
    }
    texts.at = arena_new(arena, texts.count, sizeof *texts.at);
    for (size_t i = 0, at = 0; i < texts.count; at += strlen(texts.at[i++]) + 1) {
        texts.at[i] = data.data + at;
    }
    return texts;
}

static cJSON *text_at(texts_t texts, int64_t index) {
    return json_of_slice(slice_of((uint64_t)index < texts.count ? texts.at[index] : ""));
}

static cJSON *add_object(cJSON *array) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}

// Every feature is a list of one.
static void add_feature(cJSON *owner, const char *name, cJSON *value) {
    cJSON *features = cJSON_GetObjectItemCaseSensitive(owner, "features");
    features = features ? features : cJSON_AddObjectToObject(owner, "features");
    cJSON_AddItemToArray(cJSON_AddArrayToObject(features, name), value);
}

// Gives each object of `list` its number from the array `name`.
static void add_column(cJSON *list, const char *key, slice_t arrays, const char *name) {
    array_t array = arrays_find(arrays, name);
    size_t index = 0;
    for (cJSON *at = list->child; at; at = at->next) {
        cJSON_AddItemToObjectCS(at, key, cJSON_CreateNumber((double)array_number(array, index++)));
    }
}

static void add_header(cJSON *graph, slice_t arrays, arena_t *arena) {
    texts_t names = read_texts(arrays, "function_names", arena);
    cJSON *functions = cJSON_AddArrayToObject(graph, "function");
    for (size_t i = 0; i < names.count; i++) {
        cJSON *function = add_object(functions);
        cJSON_AddItemToObject(function, "name", text_at(names, (int64_t)i));
        cJSON_AddNumberToObject(function, "module", 0);
    }
    cJSON *module = add_object(cJSON_AddArrayToObject(graph, "module"));
    cJSON_AddStringToObject(module, "name", "-");
    add_feature(module, "llvm_target_triple",
                text_at(read_texts(arrays, "target_triple", arena), 0));
    add_feature(module, "llvm_data_layout", text_at(read_texts(arrays, "data_layout", arena), 0));
}

static void add_weights(cJSON *node, array_t weights, size_t row) {
    static const char *const NAMES[] = {"llvm_profile_total_weight", "llvm_profile_true_weight",
                                        "llvm_profile_false_weight"};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        int64_t weight = array_number(weights, row + 1 + i);
        if (weight >= 0) {
            add_feature(node, NAMES[i], cJSON_CreateNumber((double)weight));
        }
    }
}

static void add_nodes(cJSON *nodes, slice_t arrays, arena_t *arena) {
    texts_t texts = read_texts(arrays, "texts", arena);
    texts_t full_texts = read_texts(arrays, "full_texts", arena);
    array_t text = arrays_find(arrays, "node_text");
    array_t full_text = arrays_find(arrays, "node_full_text");
    array_t weights = arrays_find(arrays, "weights");
    for (size_t i = 0, row = 0; i < array_count(text); i++) {
        cJSON *node = add_object(nodes);
        cJSON_AddNumberToObject(node, "id", (double)i);
        cJSON_AddItemToObjectCS(node, "text", text_at(texts, array_number(text, i)));
        if (array_number(full_text, i) >= 0) {
            add_feature(node, "full_text", text_at(full_texts, array_number(full_text, i)));
        }
        if (row < array_count(weights) && array_number(weights, row) == (int64_t)i) {
            add_weights(node, weights, row);
            row += WEIGHT_COLUMNS;
        }
    }
    add_column(nodes, "type", arrays, "node_type");
    add_column(nodes, "function", arrays, "node_function");
    add_column(nodes, "block", arrays, "node_block");
}

cJSON *graph_as_links(slice_t arrays) {
    SCOPED_ARENA arena = {0};
    cJSON *json = cJSON_CreateObject();
    cJSON_AddTrueToObject(json, "directed");
    cJSON_AddTrueToObject(json, "multigraph");
    add_header(cJSON_AddObjectToObject(json, "graph"), arrays, &arena);
    add_nodes(cJSON_AddArrayToObject(json, "nodes"), arrays, &arena);
    cJSON *links = cJSON_AddArrayToObject(json, "links");
    for (size_t left = array_count(arrays_find(arrays, "edge_flow")); left > 0; left--) {
        cJSON_AddItemToObjectCS(add_object(links), "key", cJSON_CreateNumber(0));
    }
    add_column(links, "source", arrays, "edge_source");
    add_column(links, "target", arrays, "edge_target");
    add_column(links, "flow", arrays, "edge_flow");
    add_column(links, "position", arrays, "edge_position");
    return json;
}

cJSON *graph_as_lists(slice_t arrays) {
    static const char *const NAMES[] = {"edge_flow",  "edge_position", "node_type",
                                        "node_token", "node_function", "node_block"};
    cJSON *json = cJSON_CreateObject();
    cJSON *ends = cJSON_AddArrayToObject(json, "edge_index");
    cJSON_AddItemToArray(ends, json_of_numbers(arrays_find(arrays, "edge_source")));
    cJSON_AddItemToArray(ends, json_of_numbers(arrays_find(arrays, "edge_target")));
    for (size_t i = 0; i < COUNT_OF(NAMES); i++) {
        cJSON_AddItemToObject(json, NAMES[i], json_of_numbers(arrays_find(arrays, NAMES[i])));
    }
    return json;
}
