#include "worker/observe/lexer.h"

#include "common/base/table.h"
#include "common/env/arrays.h"
#include "common/env/entries.h"

#include <ctype.h>

static const char DIGITS[] = "0123456789";
static const char PUNCTUATION[] = "=,*[]{}<>()!|:"; // in the order of their kinds

static const char *const TYPES[] = {"ptr",   "void",     "label",    "float",  "double",
                                    "half",  "bfloat",   "x86_fp80", "fp128",  "ppc_fp128",
                                    "token", "metadata", "x86_mmx",  "x86_amx"};

typedef struct {
    const char *start;
    column_t kinds;
    buffer_t values;
    table_t *words; // that were met, with their kinds
} lexer_t;

static const char *skip_name(const char *at) {
    while (isalnum((unsigned char)*at) || *at == '_' || *at == '.' || *at == '-' || *at == '$') {
        at++;
    }
    return at;
}

static void add_value(lexer_t *lexer, int32_t kind, const char *from, const char *to) {
    column_add(&lexer->kinds, kind);
    // CompilerGym spells a backslash as it does any other escaped byte.
    for (const char *at; (at = memmem(from, (size_t)(to - from), "\\\\", 2)); from = at + 2) {
        buffer_append(&lexer->values, from, (size_t)(at - from));
        buffer_append_text(&lexer->values, "\\5C");
    }
    buffer_append(&lexer->values, from, (size_t)(to - from));
    buffer_append(&lexer->values, "", 1);
}

// Each of these takes one token, and returns where it ends.

static const char *take_quoted(lexer_t *lexer, const char *at, int32_t kind) {
    const char *end = strchrnul(at + 1, '"');
    add_value(lexer, kind, at + 1, end);
    return end + (*end != '\0');
}

static const char *take_name(lexer_t *lexer, const char *at, int32_t named, int32_t numbered) {
    if (*at == '"') {
        return take_quoted(lexer, at, named);
    }
    const char *end = skip_name(at);
    if (isdigit((unsigned char)*at)) {
        column_add(&lexer->kinds, numbered);
    } else {
        add_value(lexer, named, at, end);
    }
    return end;
}

static const char *take_number(lexer_t *lexer, const char *at) {
    const char *end = at + 1 + strspn(at + 1, DIGITS);
    bool integer = *end != '.' && *end != 'x';
    while (!integer && (isalnum((unsigned char)*end) || (*end && strchr(".+-", *end)))) {
        end++;
    }
    column_add(&lexer->kinds, integer ? LEXED_INTEGER : LEXED_FLOAT);
    return end;
}

static int32_t kind_of_word(slice_t word) {
    bool type = word.size > 1 && word.data[0] == 'i' && isdigit((unsigned char)word.data[1]);
    for (size_t i = 0; i < COUNT_OF(TYPES) && !type; i++) {
        type = slice_is(word, TYPES[i]);
    }
    if (type) {
        return LEXED_TYPE;
    }
    char name[64];
    text_print(name, sizeof name, "kw_%.*s", SLICE_ARGS(word));
    size_t kind = entries_find(SPACE_LEXED, slice_of(name));
    return kind ? (int32_t)kind : LEXED_OTHER_WORD;
}

static const char *take_word(lexer_t *lexer, const char *at) {
    slice_t word = {at, (size_t)(skip_name(at) - at)};
    int32_t *kind = table_get(lexer->words, word);
    if (!kind) {
        kind = memory_new(1, sizeof *kind);
        *kind = kind_of_word(word);
        table_put(lexer->words, word, kind, 0);
    }
    column_add(&lexer->kinds, *kind);
    return at + word.size;
}

static bool is_label(const lexer_t *lexer, const char *at) {
    if (at != lexer->start && at[-1] != '\n') {
        return false;
    }
    return *at == '"' || (skip_name(at) != at && *skip_name(at) == ':');
}

static const char *take_other(lexer_t *lexer, const char *at) {
    if (isalpha((unsigned char)*at)) {
        return take_word(lexer, at);
    }
    if (isdigit((unsigned char)*at) || *at == '-') {
        return take_number(lexer, at);
    }
    if (*at == '!' && (isalpha((unsigned char)at[1]) || at[1] == '_')) {
        return take_name(lexer, at + 1, LEXED_METADATA, LEXED_ERROR);
    }
    if (strncmp(at, "...", 3) == 0) {
        column_add(&lexer->kinds, LEXED_DOTS);
        return at + 3;
    }
    const char *mark = strchr(PUNCTUATION, *at);
    column_add(&lexer->kinds, mark ? LEXED_EQUAL + (int32_t)(mark - PUNCTUATION) : LEXED_ERROR);
    return at + 1;
}

static const char *take(lexer_t *lexer, const char *at) {
    if (is_label(lexer, at)) {
        const char *end = take_name(lexer, at, LEXED_LABEL, LEXED_LABEL_NUMBER);
        return end + (*end == ':');
    }
    switch (*at) {
    case ' ':
    case '\n':
        return at + 1;
    case ';':
        return strchrnul(at, '\n');
    case '"':
        return take_quoted(lexer, at, LEXED_STRING);
    case '%':
        return take_name(lexer, at + 1, LEXED_LOCAL, LEXED_LOCAL_NUMBER);
    case '@':
        return take_name(lexer, at + 1, LEXED_GLOBAL, LEXED_GLOBAL_NUMBER);
    case '$':
        return take_name(lexer, at + 1, LEXED_COMDAT, LEXED_ERROR);
    case '#':
        column_add(&lexer->kinds, LEXED_GROUP_NUMBER);
        return skip_name(at + 1);
    default:
        return take_other(lexer, at);
    }
}

void lexer_write(const char *ir, buffer_t *arrays) {
    lexer_t lexer = {.start = ir, .words = table_new(TABLE_UNLIMITED, free)};
    for (const char *at = ir; *at;) {
        at = take(&lexer, at);
    }
    arrays_add_column(arrays, "token_id", &lexer.kinds);
    arrays_add(arrays, "token_value", 0, buffer_slice(&lexer.values));
    buffer_release(&lexer.values);
    table_destroy(&lexer.words);
}
