#include "client/program/command.h"

#include "client/program/path.h"
#include "common/os/file.h"

#include <ctype.h>
#include <optfleet.h>

typedef enum { DROP, COMPILE, LINK, BOTH, LANGUAGE, NO_LINK } use_t;

typedef struct {
    const char *prefix;
    use_t use;
    bool valued; // on its own, it is followed by a value
} rule_t;

// The first whose prefix fits applies. Any other flag is dropped.
// clang-format off
static const rule_t RULES[] = {
    {"-I", COMPILE, true}, {"-D", COMPILE, true}, {"-U", COMPILE, true},
    {"-include-pch", DROP, true}, {"-include", COMPILE, true}, {"-imacros", COMPILE, true},
    {"-isystem", COMPILE, true}, {"-iquote", COMPILE, true}, {"-idirafter", COMPILE, true},
    {"-isysroot", COMPILE, true}, {"--sysroot", COMPILE, true}, {"-target", COMPILE, true},
    {"--target", COMPILE, true}, {"-std=", COMPILE}, {"--std=", COMPILE}, {"-stdlib=", BOTH},
    {"-ansi", COMPILE}, {"-nostdinc", COMPILE}, {"-pthread", BOTH}, {"-fopenmp", BOTH},
    {"-Wno-", COMPILE}, {"-Wp,-D", COMPILE}, {"-Wp,-U", COMPILE},
    {"-x", LANGUAGE, true},
    {"-l", LINK, true}, {"-L", LINK, true}, {"-Wl,", LINK}, {"-Xlinker", LINK, true},
    {"-static", LINK},
    {"-c", NO_LINK}, {"-S", NO_LINK}, {"-E", NO_LINK}, {"-shared", NO_LINK},
    {"-o", DROP, true}, {"-MF", DROP, true}, {"-MT", DROP, true}, {"-MQ", DROP, true},
    {"-MJ", DROP, true},
    {"-Xclang", DROP, true}, {"-Xassembler", DROP, true}, {"-Xpreprocessor", DROP, true},
    {"-mllvm", DROP, true}, {"--param", DROP, true}, {"-arch", DROP, true}, {"-z", DROP, true},
    {"-march=native", DROP}, {"-mtune=native", DROP}, {"-mcpu=native", DROP}, {"-m", COMPILE},
    {"-flto", DROP}, {"-ffat-lto", DROP}, {"-fsanitize", DROP}, {"-fprofile", DROP},
    {"-fcoverage", DROP}, {"-ftest-coverage", DROP}, {"-fplugin", DROP}, {"-fpass-plugin", DROP},
    {"-fdiagnostics", DROP}, {"-fcolor", DROP}, {"-fsave-", DROP}, {"-ftime-", DROP},
    {"-fsyntax-only", NO_LINK}, {"-f", COMPILE},
};
// clang-format on

typedef struct {
    argv_t words; // with any @FILE spelled out
    argv_t cflags;
    argv_t ldflags;
    argv_t files;
    argv_t languages; // of each file; empty to go by its suffix
    const char *language;
    bool links;
} command_line_t;

static const char *read_word(const char *at, buffer_t *word, char *quote) {
    for (; *at && (*quote || !isspace((unsigned char)*at)); at++) {
        if (*quote ? *at == *quote : *at == '"' || *at == '\'') {
            *quote = (char)(*quote ? 0 : *at);
            continue;
        }
        at += *at == '\\' && at[1] && (!*quote || (*quote == '"' && strchr("\"\\$`", at[1])));
        buffer_append(word, at, 1);
    }
    return at;
}

status_t command_split(const char *text, argv_t *words, err_t *err) {
    static const char BLANKS[] = " \t\r\n\v\f";
    char quote = 0;
    for (const char *at = text + strspn(text, BLANKS); *at; at += strspn(at, BLANKS)) {
        buffer_t word = {0};
        at = read_word(at, &word, &quote);
        argv_add(words, "%s", buffer_slice(&word).data);
        buffer_release(&word);
    }
    return quote ? err_set(err, OPTFLEET_BAD_PROGRAM, "a %c is not closed in: %.300s", quote, text)
                 : OPTFLEET_OK;
}

static status_t expand(const char *word, const char *folder, argv_t *words, err_t *err) {
    if (word[0] != '@') {
        argv_add(words, "%s", word);
        return OPTFLEET_OK;
    }
    char *path = path_join(folder, word + 1);
    buffer_t text = {0};
    status_t status = file_read(path, MIB, &text, err);
    status = status == OPTFLEET_OK ? command_split(buffer_slice(&text).data, words, err) : status;
    buffer_release(&text);
    free(path);
    return status;
}

// Returns how many words it took.
static size_t sort_flag(command_line_t *line, char *const *words) {
    const rule_t *rule = &(const rule_t){"", DROP};
    for (size_t i = COUNT_OF(RULES); i-- > 0;) {
        rule = path_after(words[0], RULES[i].prefix) ? &RULES[i] : rule;
    }
    const char *joined = words[0] + strlen(rule->prefix);
    size_t count = rule->valued && !*joined && words[1] ? 2 : 1;
    for (size_t i = 0; i < count; i++) {
        if (rule->use == COMPILE || rule->use == BOTH) {
            argv_add(&line->cflags, "%s", words[i]);
        }
        if (rule->use == LINK || rule->use == BOTH) {
            argv_add(&line->ldflags, "%s", words[i]);
        }
    }
    if (rule->use == LANGUAGE) {
        line->language = count == 2 ? words[1] : joined;
    }
    line->links = line->links && (rule->use != NO_LINK || *joined);
    return count;
}

// A C++ driver takes a .c file for C++.
static const char *language_of(const command_line_t *line, const char *driver, const char *file) {
    if (line->language && strcmp(line->language, "none") != 0) {
        return line->language;
    }
    return strstr(path_last(driver), "++") && text_ends_with(file, ".c") ? "c++" : "";
}

static bool is_launcher(const char *word) {
    return text_ends_with(word, "ccache") || text_ends_with(word, "distcc");
}

static status_t read_line(const argv_t *words, const char *folder, command_line_t *line,
                          err_t *err) {
    *line = (command_line_t){.links = true};
    size_t driver = words->count > 1 && is_launcher(words->words[0]);
    for (size_t i = driver + 1; i < words->count; i++) {
        TRY(expand(words->words[i], folder, &line->words, err));
    }
    for (size_t i = 0; i < line->words.count;) {
        const char *word = line->words.words[i];
        if (word[0] == '-') {
            i += sort_flag(line, line->words.words + i);
            continue;
        }
        argv_add(&line->files, "%s", word);
        argv_add(&line->languages, "%s", language_of(line, words->words[driver], word));
        i++;
    }
    return OPTFLEET_OK;
}

static void release_line(command_line_t *line) {
    argv_t *lists[] = {&line->words, &line->cflags, &line->ldflags, &line->files, &line->languages};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        argv_release(lists[i]);
    }
}

static void add_file(const command_line_t *line, const char *folder, const char *file,
                     const char *language, plan_t *plan) {
    plan_add(plan, (unit_t){file,
                            folder,
                            *language ? language : NULL,
                            {0},
                            line->cflags.words,
                            line->cflags.count,
                            .foreign = true});
}

status_t command_plan_file(const argv_t *words, const char *folder, const char *file, plan_t *plan,
                           err_t *err) {
    command_line_t line;
    status_t status = read_line(words, folder, &line, err);
    const char *language = "";
    for (size_t i = 0; i < line.files.count; i++) {
        if (strcmp(path_last(line.files.words[i]), path_last(file)) == 0) {
            language = line.languages.words[i];
        }
    }
    add_file(&line, folder, file, language, plan);
    release_line(&line);
    return status;
}

static status_t plan_line(command_line_t *line, plan_t *plan, err_t *err) {
    if (line->files.count == 0) {
        return err_set(err, OPTFLEET_BAD_PROGRAM,
                       "the command names no source; give one such as: cc main.c util.c -lm");
    }
    for (size_t i = 0; i < line->files.count; i++) {
        const char *file = line->files.words[i];
        if (!*line->languages.words[i] && !plan_knows_suffix(file, &(const char *){NULL})) {
            return err_set(err, OPTFLEET_BAD_PROGRAM,
                           "'%.300s' in the command is no C, C++ or IR file; name its sources "
                           "instead, or an installed library with -l",
                           file);
        }
        add_file(line, NULL, file, line->languages.words[i], plan);
    }
    if (!line->links) {
        return OPTFLEET_OK;
    }
    manifest_t *manifest = manifest_new();
    manifest->ldflags = line->ldflags;
    line->ldflags = (argv_t){0};
    return plan_set_manifest(plan, &manifest, err);
}

static void unquote(char *text) {
    char *to = text;
    for (const char *from = text; *from; from++) {
        bool escape =
            *from == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2]);
        *to++ = (char)(escape         ? strtol((char[]){from[1], from[2], 0}, NULL, 16)
                       : *from == '+' ? ' '
                                      : *from);
        from += escape ? 2 : 0;
    }
    *to = '\0';
}

status_t command_plan(const char *text, plan_t *plan, err_t *err) {
    char *plain = text_copy(slice_of(text));
    if (!strchr(plain, ' ')) {
        unquote(plain);
    }
    argv_t words = {0};
    command_line_t line = {0};
    status_t status = command_split(plain, &words, err);
    status = status == OPTFLEET_OK ? read_line(&words, NULL, &line, err) : status;
    status = status == OPTFLEET_OK ? plan_line(&line, plan, err) : status;
    release_line(&line);
    argv_release(&words);
    free(plain);
    return status;
}

char *optfleet_command_uri(const char *const *words, size_t count) {
    buffer_t uri = {0};
    buffer_append_text(&uri, COMMAND_DATASET);
    for (size_t i = 0; i < count; i++) {
        buffer_append_text(&uri, i ? "+" : "");
        buffer_append_text(&uri, *words[i] ? "" : "%27%27");
        for (const unsigned char *at = (const unsigned char *)words[i]; *at; at++) {
            char piece[8];
            bool plain = *at < 0x80 && (isalnum(*at) || strchr("-._/=,", *at));
            bool special = *at <= ' ' || strchr("\"'\\", *at);
            text_print(piece, sizeof piece, plain ? "%c" : special ? "%%5C%%%02X" : "%%%02X", *at);
            buffer_append_text(&uri, piece);
        }
    }
    return uri.data;
}
