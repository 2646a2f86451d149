// The pickle calls MultiDiGraph(), then sets the dictionaries that networkx 2 and 3 keep a graph
// in. The memo makes an edge's attributes one object under both of its ends, as networkx requires.
#include "logger/record/pickle.h"

#include "common/env/arrays.h"

// Opcodes, by their names in Python's pickletools.
#define PROTO_2 "\x80\x02"
#define MARK "("
#define STOP "."
#define GLOBAL "c"
#define EMPTY_TUPLE ")"
#define REDUCE "R"
#define BUILD "b"
#define EMPTY_DICT "}"
#define EMPTY_LIST "]"
#define APPEND "a"
#define APPENDS "e"
#define SETITEM "s"
#define SETITEMS "u"
#define POP "0"
#define BEGIN_DICT EMPTY_DICT MARK

enum { BININT = 'J', BININT1 = 'K', BINUNICODE = 'X', BINGET = 'h', LONG_BINGET = 'j' };
enum { LONG_BINPUT = 'r' };

// The memo holds these keys, then the successors, then each node text, then each edge.
enum { BLOCK, FEATURES, FULL_TEXT, FUNCTION, TEXT, TYPE, FLOW, POSITION, MODULE, NAME, SUCCESSORS };
static const char *const KEYS[] = {"block", "features", "full_text", "function", "text",
                                   "type",  "flow",     "position",  "module",   "name"};
static const char *const WEIGHTS[] = {"llvm_profile_total_weight", "llvm_profile_true_weight",
                                      "llvm_profile_false_weight"};

typedef struct {
    char *block; // a copy that is valid UTF-8
    const char **at;
    size_t count;
} texts_t;

typedef struct {
    slice_t arrays;
    buffer_t *out;
    texts_t texts;
    texts_t full_texts;
    size_t nodes;
    size_t edges;
    array_t ends[2]; // sources and targets
} pickler_t;

static texts_t read_texts(slice_t arrays, const char *name) {
    slice_t data = arrays_find(arrays, name).data;
    texts_t texts = {.block = text_copy(data.data ? data : slice_of(""))};
    size_t capacity = 0;
    for (char *at = texts.block; at < texts.block + data.size; at += strlen(at) + 1) {
        text_make_utf8(at);
        texts.at = memory_grow(texts.at, &capacity, texts.count + 1, sizeof *texts.at);
        texts.at[texts.count++] = at;
    }
    return texts;
}

static void release_texts(texts_t *texts) {
    free(texts->block);
    free((void *)texts->at);
}

static void put_word(buffer_t *out, char opcode, uint32_t word) {
    const char bytes[] = {opcode, (char)word, (char)(word >> 8), (char)(word >> 16),
                          (char)(word >> 24)};
    buffer_append(out, bytes, sizeof bytes);
}

static void put_either(buffer_t *out, char narrow, char wide, int64_t number) {
    if (number >= 0 && number < 256) {
        buffer_append(out, (const char[]){narrow, (char)number}, 2);
    } else {
        put_word(out, wide, (uint32_t)number);
    }
}

static void put_integer(buffer_t *out, int64_t number) {
    if (number > INT32_MAX) {
        buffer_append_text(out, "\x8a\x08"); // LONG1, of 8 bytes
        buffer_append(out, &number, sizeof number);
    } else {
        put_either(out, BININT1, BININT, number);
    }
}

static void recall(buffer_t *out, size_t memo) {
    put_either(out, BINGET, LONG_BINGET, (int64_t)memo);
}

static void put_text(buffer_t *out, const char *text) {
    put_word(out, BINUNICODE, (uint32_t)strlen(text));
    buffer_append_text(out, text);
}

static void put_member(buffer_t *out, size_t key, array_t numbers, size_t index) {
    recall(out, key);
    put_integer(out, array_number(numbers, index));
}

static void put_list_of(buffer_t *out, const char *text) {
    buffer_append_text(out, EMPTY_LIST);
    put_text(out, text);
    buffer_append_text(out, APPEND);
}

static void remember(buffer_t *out, const char *const *texts, size_t count, size_t first) {
    for (size_t i = 0; i < count; i++) {
        put_text(out, texts[i]);
        put_word(out, LONG_BINPUT, (uint32_t)(first + i));
        buffer_append_text(out, POP);
    }
}

static void put_feature(const pickler_t *pickler, const char *key, const char *array) {
    texts_t texts = read_texts(pickler->arrays, array);
    put_text(pickler->out, key);
    put_list_of(pickler->out, texts.block);
    release_texts(&texts);
}

static void put_header(const pickler_t *pickler) {
    buffer_t *out = pickler->out;
    texts_t names = read_texts(pickler->arrays, "function_names");
    buffer_append_text(out, BEGIN_DICT);
    recall(out, FUNCTION);
    buffer_append_text(out, EMPTY_LIST MARK);
    for (size_t i = 0; i < names.count; i++) {
        buffer_append_text(out, BEGIN_DICT);
        recall(out, MODULE);
        put_integer(out, 0);
        recall(out, NAME);
        put_text(out, names.at[i]);
        buffer_append_text(out, SETITEMS);
    }
    release_texts(&names);
    buffer_append_text(out, APPENDS);
    recall(out, MODULE);
    buffer_append_text(out, EMPTY_LIST BEGIN_DICT);
    recall(out, FEATURES);
    buffer_append_text(out, BEGIN_DICT);
    put_feature(pickler, "llvm_data_layout", "data_layout");
    put_feature(pickler, "llvm_target_triple", "target_triple");
    buffer_append_text(out, SETITEMS);
    recall(out, NAME);
    put_text(out, "-");
    buffer_append_text(out, SETITEMS APPEND SETITEMS);
}

// `weights` has four numbers for each node that has any: the node, then the three.
static void put_features(const pickler_t *pickler, int64_t full_text, array_t weights, size_t at) {
    buffer_t *out = pickler->out;
    recall(out, FEATURES);
    buffer_append_text(out, BEGIN_DICT);
    recall(out, FULL_TEXT);
    put_list_of(out, (size_t)full_text < pickler->full_texts.count
                         ? pickler->full_texts.at[full_text]
                         : "");
    for (size_t i = 0; at > 0 && i < COUNT_OF(WEIGHTS); i++) {
        if (array_number(weights, at + i) >= 0) {
            put_text(out, WEIGHTS[i]);
            buffer_append_text(out, EMPTY_LIST);
            put_integer(out, array_number(weights, at + i));
            buffer_append_text(out, APPEND);
        }
    }
    buffer_append_text(out, SETITEMS);
}

static void put_nodes(const pickler_t *pickler) {
    buffer_t *out = pickler->out;
    array_t blocks = arrays_find(pickler->arrays, "node_block");
    array_t full_texts = arrays_find(pickler->arrays, "node_full_text");
    array_t functions = arrays_find(pickler->arrays, "node_function");
    array_t texts = arrays_find(pickler->arrays, "node_text");
    array_t types = arrays_find(pickler->arrays, "node_type");
    array_t weights = arrays_find(pickler->arrays, "weights");
    size_t *weights_at = memory_new(pickler->nodes + 1, sizeof *weights_at);
    for (size_t at = 0; at + 4 <= array_count(weights); at += 4) {
        size_t node = (size_t)array_number(weights, at);
        weights_at[node < pickler->nodes ? node : pickler->nodes] = at + 1;
    }
    buffer_append_text(out, BEGIN_DICT);
    for (size_t node = 0; node < pickler->nodes; node++) {
        put_integer(out, (int64_t)node);
        buffer_append_text(out, BEGIN_DICT);
        put_member(out, BLOCK, blocks, node);
        if (node > 0) {
            put_features(pickler, array_number(full_texts, node), weights, weights_at[node]);
        }
        put_member(out, FUNCTION, functions, node);
        recall(out, TEXT);
        recall(out, SUCCESSORS + 1 + (size_t)array_number(texts, node));
        put_member(out, TYPE, types, node);
        buffer_append_text(out, SETITEMS);
    }
    buffer_append_text(out, SETITEMS);
    free(weights_at);
}

// By source first, which defines each edge; then by target. Of parallel edges, the last stays.
static void put_edges(const pickler_t *pickler, bool by_target) {
    buffer_t *out = pickler->out;
    array_t flows = arrays_find(pickler->arrays, "edge_flow");
    array_t positions = arrays_find(pickler->arrays, "edge_position");
    size_t *first = memory_new(pickler->nodes + 1, sizeof *first); // 1 + an edge, or 0
    size_t *next = memory_new(pickler->edges + 1, sizeof *next);
    for (size_t edge = pickler->edges; edge-- > 0;) {
        size_t node = (size_t)array_number(pickler->ends[by_target], edge);
        next[edge] = first[node];
        first[node] = edge + 1;
    }
    buffer_append_text(out, BEGIN_DICT);
    for (size_t node = 0; node < pickler->nodes; node++) {
        put_integer(out, (int64_t)node);
        buffer_append_text(out, BEGIN_DICT);
        for (size_t at = first[node]; at; at = next[at - 1]) {
            size_t memo = SUCCESSORS + pickler->texts.count + at;
            put_integer(out, array_number(pickler->ends[!by_target], at - 1));
            if (by_target) {
                recall(out, memo);
                continue;
            }
            buffer_append_text(out, EMPTY_DICT);
            put_word(out, LONG_BINPUT, (uint32_t)memo);
            put_integer(out, 0);
            buffer_append_text(out, BEGIN_DICT);
            put_member(out, FLOW, flows, at - 1);
            put_member(out, POSITION, positions, at - 1);
            buffer_append_text(out, SETITEMS SETITEM);
        }
        buffer_append_text(out, SETITEMS);
    }
    buffer_append_text(out, SETITEMS);
    free(first);
    free(next);
}

static bool is_below(array_t numbers, size_t count, size_t bound) {
    bool below = array_count(numbers) == count;
    for (size_t i = 0; i < count && below; i++) {
        below = (size_t)array_number(numbers, i) < bound;
    }
    return below;
}

static void put_graph(const pickler_t *pickler) {
    buffer_t *out = pickler->out;
    buffer_append_text(out, PROTO_2);
    remember(out, KEYS, COUNT_OF(KEYS), 0);
    remember(out, pickler->texts.at, pickler->texts.count, SUCCESSORS + 1);
    buffer_append_text(out, GLOBAL "networkx.classes.multidigraph\nMultiDiGraph\n");
    buffer_append_text(out, EMPTY_TUPLE REDUCE BEGIN_DICT);
    put_text(out, "graph");
    put_header(pickler);
    put_text(out, "_node");
    put_nodes(pickler);
    put_text(out, "_adj");
    put_edges(pickler, false);
    put_word(out, LONG_BINPUT, SUCCESSORS);
    put_text(out, "_succ");
    recall(out, SUCCESSORS);
    put_text(out, "_pred");
    put_edges(pickler, true);
    buffer_append_text(out, SETITEMS BUILD STOP);
}

status_t pickle_graph(slice_t arrays, buffer_t *out, err_t *err) {
    array_t node_texts = arrays_find(arrays, "node_text");
    pickler_t pickler = {
        .arrays = arrays,
        .out = out,
        .texts = read_texts(arrays, "texts"),
        .full_texts = read_texts(arrays, "full_texts"),
        .nodes = array_count(node_texts),
        .ends = {arrays_find(arrays, "edge_source"), arrays_find(arrays, "edge_target")},
    };
    pickler.edges = array_count(pickler.ends[0]);
    bool sound = pickler.nodes > 0 && is_below(node_texts, pickler.nodes, pickler.texts.count) &&
                 is_below(pickler.ends[0], pickler.edges, pickler.nodes) &&
                 is_below(pickler.ends[1], pickler.edges, pickler.nodes);
    if (sound) {
        put_graph(&pickler);
    }
    release_texts(&pickler.texts);
    release_texts(&pickler.full_texts);
    return sound ? OPTFLEET_OK
                 : err_set(err, OPTFLEET_BAD_MESSAGE, "the fleet's Programl is malformed");
}
