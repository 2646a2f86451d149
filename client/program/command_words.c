#include "client/program/command_words.h"

#include "client/util/path.h"
#include "common/os/file.h"

#include <ctype.h>

enum { MOST_RESPONSE_FILES = 256 };

typedef struct {
    const char *folder;
    argv_t *words;
    argv_t *files;
    size_t files_read;
    err_t *err;
} expansion_t;

typedef struct response {
    const char *path;
    const struct response *parent;
} response_t;

// In a response file a backslash escapes anything. In a shell's quotes it mostly stands for itself.
static bool is_escape(const char *at, char quote, bool shell) {
    return *at == '\\' && at[1] && (!shell || !quote || (quote == '"' && strchr("\"\\$`", at[1])));
}

static const char *read_word(const char *at, bool shell, buffer_t *word, char *quote) {
    for (; *at && (*quote || !isspace((unsigned char)*at)); at++) {
        if (*quote ? *at == *quote : *at == '"' || *at == '\'') {
            *quote = (char)(*quote ? 0 : *at);
            continue;
        }
        at += is_escape(at, *quote, shell);
        buffer_append(word, at, 1);
    }
    return at;
}

static status_t split(const char *text, bool shell, argv_t *words, err_t *err) {
    static const char BLANKS[] = " \t\r\n\v\f";
    char quote = 0;
    for (const char *at = text + strspn(text, BLANKS); *at; at += strspn(at, BLANKS)) {
        SCOPED_BUFFER word = {0};
        at = read_word(at, shell, &word, &quote);
        argv_add(words, "%s", buffer_slice(&word).data);
    }
    return quote ? err_set(err, OPTFLEET_BAD_PROGRAM, "a %c is not closed in: %.300s", quote, text)
                 : OPTFLEET_OK;
}

status_t command_split(const char *text, argv_t *words, err_t *err) {
    return split(text, true, words, err);
}

static status_t read_response(expansion_t *expansion, const response_t *file, argv_t *words) {
    for (const response_t *above = file->parent; above; above = above->parent) {
        if (file_is_same(above->path, file->path)) {
            return err_set(expansion->err, OPTFLEET_BAD_PROGRAM,
                           "the response file %s includes itself; take its name out of %s",
                           file->path, file->parent->path);
        }
    }
    if (++expansion->files_read > MOST_RESPONSE_FILES) {
        return err_set(expansion->err, OPTFLEET_OVERLOADED,
                       "a command is limited to %d response files; join them", MOST_RESPONSE_FILES);
    }
    SCOPED_BUFFER text = {0};
    status_t status = file_read(file->path, MIB, &text, expansion->err);
    SCOPED_TEXT all = text_copy(buffer_slice(&text));
    if (status == OPTFLEET_OK && strlen(all) < text.size) {
        status = err_set(expansion->err, OPTFLEET_BAD_PROGRAM,
                         "the response file %s has NUL bytes; save it as UTF-8", file->path);
    }
    if (status == OPTFLEET_OK) {
        status = split(slice_skip_bom(slice_of(all)).data, false, words, expansion->err);
    }
    return status;
}

static status_t expand(expansion_t *expansion, const char *word, const response_t *parent) {
    if (word[0] != '@') {
        argv_add(expansion->words, "%s", word);
        return OPTFLEET_OK;
    }
    SCOPED_TEXT path = path_join(expansion->folder, word + 1);
    if (expansion->files) {
        argv_add(expansion->files, "%s", path);
    }
    response_t file = {path, parent};
    SCOPED_ARGV words = {0};
    TRY(read_response(expansion, &file, &words));
    for (size_t i = 0; i < words.count; i++) {
        TRY(expand(expansion, words.words[i], &file));
    }
    return OPTFLEET_OK;
}

status_t command_expand(const argv_t *words, size_t first, const char *folder, argv_t *expanded,
                        argv_t *files, err_t *err) {
    expansion_t expansion = {folder, expanded, files, .err = err};
    for (size_t i = first; i < words->count; i++) {
        TRY(expand(&expansion, words->words[i], NULL));
    }
    return OPTFLEET_OK;
}
