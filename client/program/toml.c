#include "client/program/toml.h"

#include <ctype.h>
#include <stdint.h>

enum { DEEPEST = 8, MOST_KEYS = 4096, MOST_DIGITS = 15 };

typedef struct {
    const char *at; // ends with a NUL, holds no other, and has LF line ends
    int line;
    const char *name;
    arena_t *arena;
    err_t *err;
} reader_t;

#define REFUSE(reader, format, ...)                                                                \
    err_set((reader)->err, OPTFLEET_BAD_PROGRAM, "%s:%d: " format, (reader)->name, (reader)->line, \
            __VA_ARGS__)

static status_t expected(const reader_t *reader, const char *what) {
    slice_t rest = slice_head((slice_t){reader->at, strcspn(reader->at, "\n")}, 40);
    if (rest.size == 0) {
        return REFUSE(reader, "expected %s before the end of the %s", what,
                      *reader->at ? "line" : "file");
    }
    return REFUSE(reader, "expected %s at: %.*s", what, SLICE_ARGS(rest));
}

static bool take(reader_t *reader, const char *token) {
    size_t size = strlen(token);
    bool found = strncmp(reader->at, token, size) == 0;
    reader->at += found ? size : 0;
    reader->line += found && *token == '\n';
    return found;
}

static void skip_blanks(reader_t *reader) {
    reader->at += strspn(reader->at, " \t");
}

static void skip_comment(reader_t *reader) {
    skip_blanks(reader);
    reader->at += *reader->at == '#' ? strcspn(reader->at, "\n") : 0;
}

static void skip_lines(reader_t *reader) {
    do {
        skip_comment(reader);
    } while (take(reader, "\n"));
}

static status_t read_code_point(reader_t *reader, size_t digits, buffer_t *out) {
    char hex[9] = "";
    bool whole = strspn(strncpy(hex, reader->at, digits), "0123456789abcdefABCDEF") == digits;
    unsigned long code = whole ? strtoul(hex, NULL, 16) : 0;
    if (code == 0 || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff)) {
        return expected(reader, "the hex digits of a character other than NUL (a path needs /)");
    }
    reader->at += digits;
    static const uint8_t LEADS[] = {0, 0xc0, 0xe0, 0xf0};
    size_t more = (size_t)(code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    buffer_append(out, &(uint8_t){(uint8_t)(LEADS[more] | code >> (6 * more))}, 1);
    while (more-- > 0) {
        buffer_append(out, &(uint8_t){(uint8_t)(0x80 | ((code >> (6 * more)) & 0x3f))}, 1);
    }
    return OPTFLEET_OK;
}

// After the backslash.
static status_t read_escape(reader_t *reader, bool multiline, buffer_t *out) {
    static const char LETTERS[] = "btnfr\"\\";
    static const char MEANINGS[] = "\b\t\n\f\r\"\\";
    const char *letter = *reader->at ? strchr(LETTERS, *reader->at) : NULL;
    if (letter) {
        buffer_append(out, &MEANINGS[letter - LETTERS], 1);
        reader->at++;
        return OPTFLEET_OK;
    }
    if (take(reader, "u") || take(reader, "U")) {
        return read_code_point(reader, reader->at[-1] == 'u' ? 4 : 8, out);
    }
    if (!multiline || reader->at[strspn(reader->at, " \t")] != '\n') {
        return REFUSE(reader, "\\%.1s is no escape; write / in paths, and \\\\ for a backslash",
                      reader->at);
    }
    do {
        skip_blanks(reader);
    } while (take(reader, "\n"));
    return OPTFLEET_OK;
}

static status_t read_characters(reader_t *reader, const char *quote, bool multiline,
                                buffer_t *out) {
    int opening_line = reader->line;
    while (true) {
        size_t quotes = strspn(reader->at, quote);
        if (multiline ? quotes >= 3 : quotes >= 1) {
            size_t own = !multiline ? 0 : quotes > 5 ? 2 : quotes - 3;
            buffer_append(out, reader->at, own);
            reader->at += own + (multiline ? 3 : 1);
            return OPTFLEET_OK;
        }
        if (!*reader->at || (*reader->at == '\n' && !multiline)) {
            reader->line = opening_line;
            return REFUSE(reader, "a string is not closed; add the %s that ends it", quote);
        }
        if (*quote == '"' && take(reader, "\\")) {
            TRY(read_escape(reader, multiline, out));
        } else {
            reader->line += *reader->at == '\n';
            buffer_append(out, reader->at++, 1);
        }
    }
}

static bool at_string(const reader_t *reader) {
    return *reader->at == '"' || *reader->at == '\'';
}

static status_t read_string(reader_t *reader, bool is_key, const char **text) {
    const char quote[] = {*reader->at, '\0'};
    bool multiline = !is_key && strspn(reader->at, quote) >= 3;
    reader->at += multiline ? 3 : 1;
    if (multiline) {
        take(reader, "\n");
    }
    SCOPED_BUFFER out = {0};
    status_t status = read_characters(reader, quote, multiline, &out);
    *text = arena_copy(reader->arena, buffer_slice(&out)).data;
    return status;
}

// Digits with single underscores between them. Adds them to `number`, and returns their count.
static size_t read_digits(const char **at, double *number) {
    size_t count = 0;
    for (; isdigit((unsigned char)**at); count++) {
        *number = *number * 10 + (*(*at)++ - '0');
        *at += **at == '_' && isdigit((unsigned char)(*at)[1]);
    }
    return count;
}

// Not strtod(), whose decimal point is that of the host program's locale.
static bool read_number(const char *at, double *number) {
    double scale = *at == '-' ? -1 : 1;
    at += *at == '-' || *at == '+';
    bool zero = *at == '0';
    size_t whole = read_digits(&at, number);
    size_t fraction = 0;
    if (*at == '.' && isdigit((unsigned char)at[1])) {
        at++;
        fraction = read_digits(&at, number);
    }
    for (size_t i = 0; i < fraction; i++) {
        scale *= 10;
    }
    *number /= scale;
    return !*at && whole > 0 && !(zero && whole > 1) && whole + fraction <= MOST_DIGITS;
}

static status_t read_bare(reader_t *reader, toml_t *value) {
    slice_t word = {reader->at, strcspn(reader->at, " \t\n,]}#")};
    value->text = arena_copy(reader->arena, word).data;
    value->kind = slice_is(word, "true") || slice_is(word, "false") ? TOML_BOOLEAN : TOML_NUMBER;
    if (value->kind == TOML_NUMBER && !read_number(value->text, &value->number)) {
        return expected(reader, "text in straight quotes, a decimal number or a [list]");
    }
    reader->at += word.size;
    return OPTFLEET_OK;
}

static toml_t *add_child(reader_t *reader, toml_t *parent, const char *key) {
    toml_t *child = arena_new(reader->arena, 1, sizeof *child);
    *child = (toml_t){.kind = TOML_TABLE, .line = reader->line, .key = key};
    *(parent->last ? &parent->last->next : &parent->first) = child;
    parent->last = child;
    parent->count++;
    return child;
}

// Reads a key and adds it to `table`. Before a dot it may also be one that a dotted key made.
static status_t read_key(reader_t *reader, toml_t *table, toml_t **child) {
    static const char BARE[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-";
    skip_blanks(reader);
    slice_t bare = {reader->at, strspn(reader->at, BARE)};
    const char *key = arena_copy(reader->arena, bare).data;
    if (at_string(reader)) {
        TRY(read_string(reader, true, &key));
    } else if (bare.size == 0) {
        return expected(reader, "a key, as in: sources = [\"main.c\"]");
    }
    reader->at += bare.size;
    skip_blanks(reader);
    for (*child = table->first; *child; *child = (*child)->next) {
        if (strcmp((*child)->key, key) == 0) {
            return (*child)->extensible && *reader->at == '.'
                       ? OPTFLEET_OK
                       : REFUSE(reader, "'%.80s' is already set on line %d; keep one of the two",
                                key, (*child)->line);
        }
    }
    if (table->count == MOST_KEYS) {
        return REFUSE(reader, "a table is limited to %d keys", MOST_KEYS);
    }
    *child = add_child(reader, table, key);
    return OPTFLEET_OK;
}

static status_t read_value(reader_t *reader, toml_t *value, int depth);

static status_t read_pair(reader_t *reader, toml_t *table, int depth) {
    toml_t *value = NULL;
    TRY(read_key(reader, table, &value));
    if (take(reader, ".")) {
        value->extensible = true;
        TRY(read_key(reader, value, &value));
    }
    if (!take(reader, "=")) {
        return expected(reader, "= after the key");
    }
    skip_blanks(reader);
    return read_value(reader, value, depth);
}

static status_t read_array(reader_t *reader, toml_t *array, int depth) {
    array->kind = TOML_ARRAY;
    for (skip_lines(reader); !take(reader, "]"); skip_lines(reader)) {
        TRY(read_value(reader, add_child(reader, array, NULL), depth));
        skip_lines(reader);
        if (*reader->at != ']' && !take(reader, ",")) {
            return expected(reader, "a comma or the ] that ends the list");
        }
    }
    return OPTFLEET_OK;
}

static status_t read_inline_table(reader_t *reader, toml_t *table, int depth) {
    for (skip_blanks(reader); !take(reader, "}"); skip_blanks(reader)) {
        if (table->count > 0 && !take(reader, ",")) {
            return expected(reader, "a comma or the } that ends the table");
        }
        TRY(read_pair(reader, table, depth));
    }
    return OPTFLEET_OK;
}

static status_t read_value(reader_t *reader, toml_t *value, int depth) {
    if (depth == DEEPEST) {
        return REFUSE(reader, "lists and tables are nested more than %d deep", DEEPEST);
    }
    if (at_string(reader)) {
        value->kind = TOML_STRING;
        return read_string(reader, false, &value->text);
    }
    if (take(reader, "[")) {
        return read_array(reader, value, depth + 1);
    }
    return take(reader, "{") ? read_inline_table(reader, value, depth + 1)
                             : read_bare(reader, value);
}

static status_t read_document(reader_t *reader, toml_t *root) {
    toml_t *table = root;
    for (skip_lines(reader); *reader->at; skip_lines(reader)) {
        if (!take(reader, "[")) {
            TRY(read_pair(reader, table, 0));
        } else if (*reader->at == '[') {
            return REFUSE(reader, "%s is not supported; write key = [...]", "[[table]]");
        } else {
            TRY(read_key(reader, root, &table));
            if (!take(reader, "]")) {
                return expected(reader, "] after a table's name, which has one part");
            }
        }
        skip_comment(reader);
        if (*reader->at && *reader->at != '\n') {
            return expected(reader, "the end of the line (several values need [a, list])");
        }
    }
    return OPTFLEET_OK;
}

// Copies the text with LF line ends, and refuses the bytes that TOML allows nowhere.
static status_t prepare(reader_t *reader, slice_t text) {
    char *clean = arena_new(reader->arena, text.size + 1, 1);
    size_t size = 0;
    text = slice_skip_bom(text);
    for (size_t i = 0; i < text.size; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if (byte == '\r' && i + 1 < text.size && text.data[i + 1] == '\n') {
            continue;
        }
        if ((byte < ' ' && byte != '\t' && byte != '\n') || byte == 0x7f) {
            return REFUSE(reader, "byte %#04x is no text; save the file as UTF-8 with LF or CRLF",
                          byte);
        }
        reader->line += byte == '\n';
        clean[size++] = (char)byte;
    }
    char *valid = (char *)arena_copy(reader->arena, (slice_t){clean, size}).data;
    text_make_utf8(valid);
    reader->line = 1;
    for (size_t i = 0; i < size; i++) {
        if (valid[i] != clean[i]) {
            return REFUSE(reader, "byte %#04x is not UTF-8; save the file as UTF-8",
                          (unsigned char)clean[i]);
        }
        reader->line += clean[i] == '\n';
    }
    reader->line = 1;
    reader->at = clean;
    return OPTFLEET_OK;
}

status_t toml_parse(slice_t text, const char *name, arena_t *arena, toml_t **root, err_t *err) {
    reader_t reader = {.at = "", .line = 1, .name = name, .arena = arena, .err = err};
    *root = arena_new(arena, 1, sizeof **root);
    **root = (toml_t){.kind = TOML_TABLE, .line = 1};
    TRY(prepare(&reader, text));
    return read_document(&reader, *root);
}

void toml_quote(buffer_t *out, const char *text) {
    buffer_append_text(out, "\"");
    for (; *text; text++) {
        char escaped[8];
        unsigned char byte = (unsigned char)*text;
        bool plain = byte != '"' && byte != '\\';
        text_print(escaped, sizeof escaped,
                   byte < ' ' || byte == 0x7f ? "\\u%04x"
                   : plain                    ? "%c"
                                              : "\\%c",
                   byte);
        buffer_append_text(out, escaped);
    }
    buffer_append_text(out, "\"");
}
