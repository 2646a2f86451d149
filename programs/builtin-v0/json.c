// Parses generated JSON documents into trees by recursive descent and summarises their contents.
// Checks that each tree has as many values as were generated and that malformed input is rejected.

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DOCUMENTS = 3000, MAX_TEXT = 1 << 16, MAX_NODES = 2048, MAX_DEPTH = 32 };

typedef enum { LITERAL, NUMBER, STRING, ARRAY, OBJECT, KIND_COUNT } Kind;

typedef struct Node {
    Kind kind;
    uint32_t key;   // hash of the member name, inside an object
    uint32_t value; // hash of a scalar
    struct Node *child;
    struct Node *next;
} Node;

typedef struct {
    const char *at;
    uint32_t used;
    Node nodes[MAX_NODES];
} Parser;

typedef struct {
    char bytes[MAX_TEXT];
    size_t length;
} Text;

static uint32_t next_random(void) {
    static uint64_t state = 4;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

static uint32_t mix(uint32_t hash, uint32_t value) {
    return (hash ^ value) * 16777619U + 1;
}

static void skip_space(Parser *parser) {
    parser->at += strspn(parser->at, " \n\t\r");
}

static bool take(Parser *parser, char expected) {
    if (*parser->at != expected) {
        return false;
    }
    parser->at++;
    return true;
}

static bool take_token(Parser *parser, char expected) {
    skip_space(parser);
    return take(parser, expected);
}

static bool parse_digits(Parser *parser, uint32_t *hash) {
    const char *start = parser->at;
    while (*parser->at >= '0' && *parser->at <= '9') {
        *hash = mix(*hash, (uint32_t)(*parser->at++ - '0'));
    }
    return parser->at != start;
}

static bool parse_number(Parser *parser, uint32_t *hash) {
    *hash = take(parser, '-');
    if (!take(parser, '0') && !parse_digits(parser, hash)) {
        return false;
    }
    if (take(parser, '.') && !parse_digits(parser, hash)) {
        return false;
    }
    if (take(parser, 'e') || take(parser, 'E')) {
        *hash = mix(*hash, !take(parser, '+') && take(parser, '-'));
        return parse_digits(parser, hash);
    }
    return true;
}

// Returns the code unit that follows a backslash, or -1 if the escape is malformed.
static int parse_escape(Parser *parser) {
    static const char names[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    for (int i = 0; names[i]; i++) {
        if (take(parser, names[i])) {
            return meanings[i];
        }
    }
    if (!take(parser, 'u')) {
        return -1;
    }
    int unit = 0;
    for (int i = 0; i < 4; i++, parser->at++) {
        char c = *parser->at;
        if (c >= '0' && c <= '9') {
            unit = unit * 16 + c - '0';
        } else if ((c | 32) >= 'a' && (c | 32) <= 'f') {
            unit = unit * 16 + (c | 32) - 'a' + 10;
        } else {
            return -1;
        }
    }
    return unit;
}

// Parses the rest of a string whose opening quote has been taken.
static bool parse_string(Parser *parser, uint32_t *hash) {
    while (!take(parser, '"')) {
        if ((unsigned char)*parser->at < ' ') {
            return false;
        }
        int unit = take(parser, '\\') ? parse_escape(parser) : (unsigned char)*parser->at++;
        if (unit < 0) {
            return false;
        }
        *hash = mix(*hash, (uint32_t)unit);
    }
    return true;
}

static Node *parse_value(Parser *parser, int depth);

static bool parse_members(Parser *parser, Node *parent, char closer, int depth) {
    if (take_token(parser, closer)) {
        return true;
    }
    Node **tail = &parent->child;
    do {
        uint32_t key = 0;
        if (parent->kind == OBJECT &&
            !(take_token(parser, '"') && parse_string(parser, &key) && take_token(parser, ':'))) {
            return false;
        }
        Node *member = parse_value(parser, depth + 1);
        if (!member) {
            return false;
        }
        member->key = key;
        *tail = member;
        tail = &member->next;
    } while (take_token(parser, ','));
    return take_token(parser, closer);
}

static Node *parse_value(Parser *parser, int depth) {
    static const char *const literals[] = {"null", "false", "true"};
    if (depth > MAX_DEPTH || parser->used == MAX_NODES) {
        return NULL;
    }
    Node *node = &parser->nodes[parser->used++];
    *node = (Node){.kind = LITERAL};
    if (take_token(parser, '[')) {
        node->kind = ARRAY;
        return parse_members(parser, node, ']', depth) ? node : NULL;
    }
    if (take(parser, '{')) {
        node->kind = OBJECT;
        return parse_members(parser, node, '}', depth) ? node : NULL;
    }
    if (take(parser, '"')) {
        node->kind = STRING;
        return parse_string(parser, &node->value) ? node : NULL;
    }
    for (uint32_t i = 0; i < 3; i++) {
        size_t length = strlen(literals[i]);
        if (strncmp(parser->at, literals[i], length) == 0) {
            parser->at += length;
            node->value = i;
            return node;
        }
    }
    node->kind = NUMBER;
    return parse_number(parser, &node->value) ? node : NULL;
}

static Node *parse(Parser *parser, const char *text) {
    parser->at = text;
    parser->used = 0;
    Node *root = parse_value(parser, 0);
    skip_space(parser);
    return *parser->at == '\0' ? root : NULL;
}

static void append(Text *text, const char *piece) {
    size_t length = strlen(piece);
    if (text->length + length >= MAX_TEXT) {
        abort();
    }
    memcpy(text->bytes + text->length, piece, length + 1);
    text->length += length;
}

// Appends a random value and returns how many values it holds, itself included.
static uint32_t generate(Text *text, int depth) {
    static const char *const keys[] = {"\"id\": ", "\"name\":", "\"tags\" : ", "\"a\\/b\":"};
    static const char *const scalars[] = {
        "null",    "true",           "false",          "0",
        "-273.15", "6.022E+23",      "1e-9",           "86400",
        "\"\"",    "\"plain text\"", "\"caf\\u00e9\"", "\"a\\tb\\n\""};
    if (depth == 4 || (depth > 0 && next_random() % 3 == 0)) {
        append(text, scalars[next_random() % (sizeof scalars / sizeof *scalars)]);
        return 1;
    }
    bool object = next_random() % 2 == 0;
    uint32_t values = 1;
    append(text, object ? "{" : "[");
    for (uint32_t left = next_random() % 7; left > 0; left--) {
        append(text, object ? keys[next_random() % 4] : "");
        values += generate(text, depth + 1);
        append(text, left > 1 ? ",\n  " : "");
    }
    append(text, object ? "}" : "]");
    return values;
}

static uint32_t summarise(const Node *node, uint32_t counts[KIND_COUNT]) {
    uint32_t hash = mix(mix(node->kind, node->key), node->value);
    counts[node->kind]++;
    for (const Node *child = node->child; child; child = child->next) {
        hash = mix(hash, summarise(child, counts));
    }
    return hash;
}

int main(void) {
    static Parser parser;
    static Text text;
    uint32_t counts[KIND_COUNT] = {0}, digest = 0;
    for (int i = 0; i < DOCUMENTS; i++) {
        text.length = 0;
        uint32_t values = generate(&text, 0);
        const Node *root = parse(&parser, text.bytes);
        if (!root || parser.used != values) {
            fprintf(stderr, "json: misread document %d\n", i);
            return 1;
        }
        digest = mix(digest, summarise(root, counts));
        text.bytes[next_random() % text.length] = '\0';
        if (parse(&parser, text.bytes)) {
            fprintf(stderr, "json: accepted a truncated copy of document %d\n", i);
            return 1;
        }
    }
    printf("containers: %u arrays, %u objects\n", counts[ARRAY], counts[OBJECT]);
    printf("scalars: %u numbers, %u strings\n", counts[NUMBER], counts[STRING]);
    printf("digest: %08x\n", digest);
    return 0;
}
