// A strict reader for the part of TOML 1.0 that manifests need: strings, decimal numbers, booleans,
// arrays, inline tables, [table] headers and dotted keys of two parts. Whatever it accepts, it
// reads as any TOML reader would; the rest (dates, [[arrays]], other bases, deeper keys) it
// refuses.
//
// It is our own because Debian 12 packages TOML libraries only for C++, and a build must not need
// the network. tests/e2e/test_manifests.py compares it with Python's tomllib.
#ifndef CLIENT_PROGRAM_TOML_H
#define CLIENT_PROGRAM_TOML_H

#include "common/base/memory.h"

typedef enum { TOML_STRING, TOML_NUMBER, TOML_BOOLEAN, TOML_ARRAY, TOML_TABLE } toml_kind_t;

typedef struct toml {
    toml_kind_t kind;
    int line;
    const char *key;  // if its parent is a table
    const char *text; // of a string, which holds no NUL; or a number or boolean as written
    double number;
    struct toml *first; // of an array or table, in the file's order
    struct toml *last;
    struct toml *next;
    size_t count;
    bool extensible; // a table that a dotted key made
} toml_t;

// `text` is UTF-8, with or without a byte-order mark. Errors start with "NAME:LINE: ".
status_t toml_parse(slice_t text, const char *name, arena_t *arena, toml_t **root, err_t *err);

// Appends `text` as a TOML string.
void toml_quote(buffer_t *out, const char *text);

#endif
