#include "worker/observe/statements.h"

#include "worker/observe/structs.h"

#include <ctype.h>

static const char DIGITS[] = "0123456789";

static const char *const UNWANTED[] = {"source_filename", "target triple", "target datalayout",
                                       "attributes",      "module asm ",   "declare",
                                       "call void asm",   " = comdat any"};

// The statement, and room for its next form.
typedef struct {
    buffer_t now;
    buffer_t next;
} draft_t;

// The size of a match at `at`, or 0.
typedef size_t (*match_t)(const char *line, const char *at);

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static bool is_word(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

static bool follows_word(const char *line, const char *at) {
    return at > line && is_word(at[-1]);
}

static size_t span(const char *at, const char *others) {
    size_t size = 0;
    while (is_word(at[size]) || (at[size] && strchr(others, at[size]))) {
        size++;
    }
    return size;
}

static void swap(draft_t *draft) {
    *draft = (draft_t){draft->next, draft->now};
    draft->next.size = 0;
}

// Replaces every match. One begins with a character of `firsts`.
static void replace(draft_t *draft, const char *firsts, match_t match, const char *replacement) {
    const char *line = draft->now.data;
    const char *copied = line;
    for (const char *at = line; (at = strpbrk(at, firsts));) {
        size_t size = match(line, at);
        if (size > 0) {
            buffer_append(&draft->next, copied, (size_t)(at - copied));
            buffer_append_text(&draft->next, replacement);
            copied = at + size;
        }
        at += size ? size : 1;
    }
    if (copied != line) {
        buffer_append_text(&draft->next, copied);
        swap(draft);
    }
}

static size_t match_local(const char *line, const char *at) {
    (void)line;
    size_t size = span(at + 1, "\"@.-:");
    return size ? size + 1 : 0;
}

static size_t match_global(const char *line, const char *at) {
    (void)line;
    size_t size = span(at + 1, "\".-$\\");
    return size ? size + 1 : 0;
}

static size_t match_abstract_local(const char *line, const char *at) {
    (void)line;
    return starts_with(at, "<%ID>") ? strlen("<%ID>") : 0;
}

static size_t match_hex_float(const char *line, const char *at) {
    const char *end = at + (*at == '-');
    if (follows_word(line, at) || end[0] != '0' || tolower((unsigned char)end[1]) != 'x') {
        return 0;
    }
    end += 2 + (end[2] && strchr("hklmHKLM", end[2]));
    size_t digits = strspn(end, "0123456789abcdefABCDEF");
    return digits ? (size_t)(end - at) + digits : 0;
}

static size_t match_decimal_float(const char *line, const char *at) {
    const char *whole = at + (*at == '-');
    const char *end = follows_word(line, at) ? whole : whole + strspn(whole, DIGITS);
    if (end == whole || *end != '.' || !isdigit((unsigned char)end[1])) {
        return 0;
    }
    end += 1 + strspn(end + 1, DIGITS);
    if (*end == 'e') {
        const char *exponent = end + 1 + (end[1] == '+');
        exponent += *exponent == '-';
        end = isdigit((unsigned char)*exponent) ? exponent + strspn(exponent, DIGITS) : end;
    }
    return (size_t)(end - at);
}

static bool follows(const char *line, const char *at, const char *text) {
    size_t size = strlen(text);
    return (size_t)(at - line) >= size && memcmp(at - size, text, size) == 0;
}

static size_t match_integer(const char *line, const char *at) {
    if (!follows(line, at, " ") || follows(line, at, "align ") || follows(line, at, "[ ")) {
        return 0;
    }
    size_t sign = *at == '-';
    size_t digits = strspn(at + sign, DIGITS);
    return digits ? sign + digits : 0;
}

static size_t match_string(const char *line, const char *at) {
    const char *end = at[1] == '"' && !follows_word(line, at) ? strrchr(at, '"') : at;
    return end > at + 2 ? (size_t)(end + 1 - at) : 0;
}

static size_t match_integer_type(const char *line, const char *at) {
    (void)line;
    size_t digits = strspn(at + 1, DIGITS);
    return digits && at[1 + digits] == ' ' ? digits + 1 : 0;
}

static size_t match_metadata_argument(const char *line, const char *at) {
    (void)line;
    const char *end = at + (starts_with(at, ", ") ? 2 : 0);
    if (!starts_with(end, "metadata !") || !is_word(end[strlen("metadata !")])) {
        return 0;
    }
    end += strlen("metadata !");
    end += span(end, "");
    return (size_t)(end - at) + (starts_with(end, ", ") ? 2 : 0);
}

static bool is_alias(const char *line) {
    const char *quote = strchr(line, '"');
    const char *alias = *line == '@' ? strstr(line, "alias ") : NULL;
    return alias && (!quote || alias < quote || alias > strrchr(line, '"'));
}

static bool is_wanted(const char *line) {
    for (size_t i = 0; i < COUNT_OF(UNWANTED); i++) {
        if (strstr(line, UNWANTED[i])) {
            return false;
        }
    }
    return !is_alias(line);
}

static void cut_at(buffer_t *line, const char *end) {
    line->size = (size_t)(end - line->data);
    while (line->size > 0 && line->data[line->size - 1] == ' ') {
        line->size--;
    }
    line->data[line->size] = '\0';
}

static bool is_in_string(const char *line, const char *at) {
    const char *open = strstr(line, "c\"");
    return open && open + 2 <= at && !memchr(open + 2, '"', (size_t)(at - open - 2));
}

static void drop_annotations(draft_t *draft) {
    if (strstr(draft->now.data, "metadata !")) {
        replace(draft, ",m", match_metadata_argument, "");
    }
    buffer_t *line = &draft->now;
    const char *mark = strchr(line->data, '!');
    if (mark && !is_in_string(line->data, mark)) {
        cut_at(line, mark);
        cut_at(line, line->data + line->size - text_ends_with(line->data, ","));
    }
    cut_at(line, strchrnul(line->data, '#'));
}

static void abstract_label(draft_t *draft) {
    const char *line = draft->now.data;
    const char *colon = memrchr(line, ':', span(line, "\"@.-:"));
    if (colon && colon != line) {
        buffer_append_text(&draft->next, "<LABEL>");
        buffer_append_text(&draft->next, colon);
        swap(draft);
        replace(draft, "<", match_abstract_local, "<LABEL>");
    }
    line = draft->now.data;
    const char *predecessors = strstr(line, "; preds = ");
    if (predecessors) {
        // CompilerGym repeats the line after a label so long that it left no padding.
        const char *padding = strstr(line, "  ");
        buffer_append(&draft->next, line, padding ? (size_t)(padding - line) : draft->now.size);
        buffer_append_text(&draft->next, " ");
        buffer_append_text(&draft->next, padding ? predecessors : line);
        swap(draft);
    }
}

static void abstract(draft_t *draft) {
    replace(draft, "%", match_local, "<%ID>");
    replace(draft, "@", match_global, "<@ID>");
    abstract_label(draft);
    replace(draft, "-0", match_hex_float, "<FLOAT>");
    if (strchr(draft->now.data, '.')) {
        replace(draft, "-0123456789", match_decimal_float, "<FLOAT>");
    }
    const char *line = draft->now.data;
    bool element =
        starts_with(line, "<%ID> = extractelement") || starts_with(line, "<%ID> = insertelement");
    if (!element && !starts_with(line, "<%ID> = extractvalue") &&
        !starts_with(line, "<%ID> = insertvalue")) {
        replace(draft, "-0123456789", match_integer, "<INT>");
    }
    if (strchr(draft->now.data, '"')) {
        replace(draft, "c", match_string, " <STRING>");
    }
    if (element) {
        replace(draft, "i", match_integer_type, "<TYP>");
    }
}

void statements_write(const char *ir, size_t limit_bytes, buffer_t *out) {
    table_t *structs = structs_read(ir);
    draft_t draft = {0};
    for (const char *at = ir; *at && out->size <= limit_bytes;) {
        at += strspn(at, " ");
        slice_t line = {at, (size_t)(strchrnul(at, '\n') - at)};
        at += line.size + (at[line.size] != '\0');
        if (line.size == 0 || strchr(";!", line.data[0])) {
            continue;
        }
        structs_expand(structs, line, &draft.next);
        swap(&draft);
        // The definition of a packed or opaque struct now starts with its body, and stays.
        if (strchr("{}[]", draft.now.data[0]) || structs_is_definition(buffer_slice(&draft.now)) ||
            !is_wanted(draft.now.data)) {
            continue;
        }
        drop_annotations(&draft);
        abstract(&draft);
        if (draft.now.size > 0) {
            buffer_append(out, draft.now.data, draft.now.size);
            buffer_append(out, "\n", 1);
        }
    }
    buffer_release(&draft.now);
    buffer_release(&draft.next);
    table_destroy(&structs);
}
