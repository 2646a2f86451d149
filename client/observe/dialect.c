#include "client/observe/dialect.h"

#include <ctype.h>

// Each word goes with any parentheses that follow it.
static const char *const REWRITES[][2] = {
    {"noundef", ""},    {"dso_local", ""},      {"nusw", ""},           {"disjoint", ""},
    {"nneg", ""},       {"samesign", ""},       {"range", ""},          {"initializes", ""},
    {"writable", ""},   {"dead_on_unwind", ""}, {"dead_on_return", ""}, {"nofpclass", ""},
    {"captures", ""},   {"nocapture", ""},      {"inrange", ""},        {"sret", "sret"},
    {"byval", "byval"}, {"poison", "undef"},
};

static bool is_word(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

static bool ends_with(const buffer_t *out, const char *text) {
    size_t size = strlen(text);
    return out->size >= size && memcmp(out->data + out->size - size, text, size) == 0;
}

static int nesting_of(char character) {
    return (strchr("([{<", character) != NULL) - (strchr(")]}>", character) != NULL);
}

// Takes a word or a group in brackets off the end.
static void drop_last(buffer_t *out) {
    int depth = 0;
    while (out->size > 0 && (depth < 0 || !strchr(" ([{<", out->data[out->size - 1]))) {
        depth += nesting_of(out->data[--out->size]);
    }
}

// `out` ends in the type that a '*' points to.
static void make_opaque(buffer_t *out) {
    if (ends_with(out, ")")) { // the parameters of a function, or an address space
        drop_last(out);
        out->size -= ends_with(out, " ");
    }
    drop_last(out);
    buffer_append_text(out, "ptr");
}

static const char *skip_group(const char *at, const char *end) {
    int depth = 0;
    do {
        depth += (*at == '(') - (*at == ')');
    } while (++at < end && depth > 0);
    return at;
}

// Flags and attributes that today's LLVM puts in places where the vocabulary never has them.
static bool is_newly_placed(slice_t word, const buffer_t *out, int parentheses) {
    if (slice_is(word, "nuw") || slice_is(word, "nsw")) {
        return ends_with(out, "getelementptr ") || ends_with(out, "inbounds ") ||
               ends_with(out, "trunc ");
    }
    return slice_is(word, "align") && parentheses > 0;
}

// Takes the word at `at`, and returns where to go on.
static const char *take_word(const char *at, const char *end, int parentheses, buffer_t *out) {
    slice_t word = {at, 0};
    for (; at < end && is_word(*at); at++) {
        word.size++;
    }
    slice_t rest = {at, (size_t)(end - at)};
    // With opaque pointers, most constant casts and addresses have become the global itself.
    if ((slice_is(word, "getelementptr") || slice_is(word, "bitcast")) && ends_with(out, "ptr ") &&
        memchr(rest.data, '(', rest.size)) {
        buffer_append_text(out, "<@ID>");
        return skip_group(memchr(rest.data, '(', rest.size), end);
    }
    const char *replacement = is_newly_placed(word, out, parentheses) ? "" : NULL;
    while (replacement && slice_is(word, "align") && at < end && (*at == ' ' || isdigit(*at))) {
        at++;
    }
    for (size_t i = 0; i < COUNT_OF(REWRITES) && !replacement; i++) {
        replacement = slice_is(word, REWRITES[i][0]) ? REWRITES[i][1] : NULL;
    }
    if (!replacement) {
        buffer_append(out, word.data, word.size);
        return at;
    }
    buffer_append_text(out, replacement);
    at = slice_starts_with(rest, "(") ? skip_group(at, end) : at;
    if (!*replacement && at < end && *at == ' ') {
        return at + 1;
    }
    out->size -= !*replacement && at < end && strchr(",)", *at) && ends_with(out, " ");
    return at;
}

void dialect_neutralise(slice_t statement, buffer_t *out) {
    out->size = 0;
    int parentheses = 0;
    const char *end = statement.data + statement.size;
    for (const char *at = statement.data; at < end;) {
        if (is_word(*at)) {
            at = take_word(at, end, parentheses, out);
        } else if (*at == '*') {
            make_opaque(out);
            at++;
        } else {
            parentheses += (*at == '(') - (*at == ')');
            buffer_append(out, at++, 1);
        }
    }
}
