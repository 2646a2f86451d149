// From a manifest's TOML to its typed form. Every refusal names the file, the line and the cure.
#include "client/program/manifest.h"

#include "client/program/toml.h"
#include "client/util/path.h"
#include "common/os/file.h"

#include <strings.h>
#include <sys/stat.h>

enum { LONGEST_TIMEOUT_SECONDS = 86400 };

typedef struct {
    manifest_t *manifest;
    const char *path;
    const char *folder;
    const struct key *key; // that is being read
    err_t *err;
} parser_t;

typedef struct key {
    const char *name;
    status_t (*read)(parser_t *parser, const toml_t *value, void *target);
    size_t offset;
    const char *example;
} manifest_key_t;

#define REFUSE(parser, value, format, ...)                                                         \
    err_set((parser)->err, OPTFLEET_BAD_PROGRAM, "%s:%d: " format, (parser)->path, (value)->line,  \
            __VA_ARGS__)

static status_t need(const parser_t *parser, const toml_t *value, toml_kind_t kind) {
    static const char *const KINDS[] = {
        [TOML_STRING] = "text in quotes", [TOML_NUMBER] = "a number", [TOML_BOOLEAN] = "a boolean",
        [TOML_ARRAY] = "a list",          [TOML_TABLE] = "a table",
    };
    if (value->kind == kind) {
        return OPTFLEET_OK;
    }
    return REFUSE(parser, value, "'%s' has %s where it needs %s, as in: %s = %s", parser->key->name,
                  KINDS[value->kind], KINDS[kind], parser->key->name, parser->key->example);
}

static status_t read_words(parser_t *parser, const toml_t *list, void *words) {
    TRY(need(parser, list, TOML_ARRAY));
    for (const toml_t *word = list->first; word; word = word->next) {
        TRY(need(parser, word, TOML_STRING));
        argv_add(words, "%s", word->text);
    }
    return OPTFLEET_OK;
}

static status_t need_file(const parser_t *parser, const toml_t *value) {
    char *path = path_join(parser->folder, value->text);
    struct stat info;
    bool found = stat(path, &info) == 0;
    free(path);
    if (found && S_ISREG(info.st_mode)) {
        return OPTFLEET_OK;
    }
    const char *cure = found                        ? "list each file of a folder"
                       : strpbrk(value->text, "*?") ? "patterns are not expanded, so list each file"
                       : strchr(value->text, '\\')  ? "write / in paths"
                                                    : "paths are relative to the manifest";
    return err_set(parser->err, OPTFLEET_NOT_FOUND, "%s:%d: there is no file '%.300s'; %s",
                   parser->path, value->line, value->text, cure);
}

static status_t read_sources(parser_t *parser, const toml_t *list, void *words) {
    TRY(read_words(parser, list, words));
    for (const toml_t *source = list->first; source && parser->folder; source = source->next) {
        TRY(need_file(parser, source));
    }
    return OPTFLEET_OK;
}

// Checks a name in the run's folder, and takes any "./" off it.
static status_t need_inside(const parser_t *parser, const toml_t *value, const char **name) {
    while (path_after(*name, "./")) {
        *name += 2;
    }
    if (!path_is_inside(*name) || strlen(*name) > WIRE_MAX_NAME_BYTES) {
        return REFUSE(parser, value,
                      "'%.300s' is no name inside the run's folder, of at most %d bytes; bring a "
                      "file from elsewhere with: inputs = { \"data.txt\" = \"../data.txt\" }",
                      *name, WIRE_MAX_NAME_BYTES);
    }
    if (strcmp(*name, MANIFEST_PROGRAM) == 0 || path_after(*name, MANIFEST_PROGRAM "/")) {
        return REFUSE(parser, value, "'%s' is the program itself; use another name", *name);
    }
    return OPTFLEET_OK;
}

static status_t read_outputs(parser_t *parser, const toml_t *list, void *words) {
    TRY(need(parser, list, TOML_ARRAY));
    for (const toml_t *output = list->first; output; output = output->next) {
        TRY(need(parser, output, TOML_STRING));
        const char *name = output->text;
        TRY(need_inside(parser, output, &name));
        argv_add(words, "%s", name);
    }
    return OPTFLEET_OK;
}

static bool is_at_or_under(const char *name, const char *other) {
    const char *rest = path_after(name, other);
    return rest && (!*rest || *rest == '/');
}

static const char *find_clash(const manifest_t *manifest, const char *name) {
    for (size_t i = 0; i < manifest->input_count; i++) {
        const char *other = manifest->inputs[i].name.data;
        if (is_at_or_under(name, other) || is_at_or_under(other, name)) {
            return other;
        }
    }
    return NULL;
}

static status_t read_content(parser_t *parser, const toml_t *file, const char *name) {
    TRY(need_file(parser, file));
    SCOPED_TEXT path = path_join(parser->folder, file->text);
    argv_add(&parser->manifest->paths, "%s", path);
    SCOPED_BUFFER content = {0};
    err_t cause;
    status_t status = file_read(path, MANIFEST_MAX_INPUT_BYTES, &content, &cause);
    if (status == OPTFLEET_OK) {
        status = manifest_fill(parser->manifest, name, buffer_slice(&content), &cause);
    }
    if (status != OPTFLEET_OK) {
        err_format(parser->err, status, "%s:%d: %s", parser->path, file->line, cause.message);
    }
    return status;
}

static status_t add_input(parser_t *parser, const toml_t *file, const char *name) {
    manifest_t *manifest = parser->manifest;
    const char *clash = find_clash(manifest, name);
    if (clash) {
        return REFUSE(parser, file, "the inputs '%s' and '%s' clash; keep one", clash, name);
    }
    if (manifest->input_count == MANIFEST_MAX_INPUTS) {
        return REFUSE(parser, file, "a program has at most %d inputs; let setup unpack an archive",
                      MANIFEST_MAX_INPUTS);
    }
    manifest->inputs = memory_check(
        realloc(manifest->inputs, (manifest->input_count + 1) * sizeof *manifest->inputs));
    manifest->inputs[manifest->input_count++] =
        (blob_t){.name = slice_of(text_copy(slice_of(name)))};
    return parser->folder ? read_content(parser, file, name) : OPTFLEET_OK;
}

static status_t read_inputs(parser_t *parser, const toml_t *files, void *unused) {
    (void)unused;
    TRY(files->kind == TOML_TABLE ? OPTFLEET_OK : need(parser, files, TOML_ARRAY));
    for (const toml_t *file = files->first; file; file = file->next) {
        if (file->extensible) {
            return REFUSE(parser, file, "put quotes around the file name that starts with '%.80s.'",
                          file->key);
        }
        TRY(need(parser, file, TOML_STRING));
        const char *name = file->key ? file->key : file->text;
        TRY(need_inside(parser, file, &name));
        TRY(add_input(parser, file, name));
    }
    return OPTFLEET_OK;
}

static status_t read_stdin(parser_t *parser, const toml_t *file, void *target) {
    TRY(need(parser, file, TOML_STRING));
    const char *name = file->text;
    TRY(need_inside(parser, file, &name));
    *(char **)target = text_copy(slice_of(name));
    const char *listed = find_clash(parser->manifest, name);
    return listed && strcmp(listed, name) == 0 ? OPTFLEET_OK : add_input(parser, file, name);
}

static status_t read_env(parser_t *parser, const toml_t *table, void *words) {
    TRY(need(parser, table, TOML_TABLE));
    for (const toml_t *entry = table->first; entry; entry = entry->next) {
        TRY(need(parser, entry, TOML_STRING));
        if (!*entry->key || strchr(entry->key, '=')) {
            return REFUSE(parser, entry, "'%.80s' is no name of a variable; write: env = %s",
                          entry->key, parser->key->example);
        }
        argv_add(words, "%s=%s", entry->key, entry->text);
    }
    return OPTFLEET_OK;
}

// One command, or a list of them.
static status_t read_commands(parser_t *parser, const toml_t *list, void *target) {
    commands_t *commands = target;
    TRY(need(parser, list, TOML_ARRAY));
    bool single = list->first && list->first->kind != TOML_ARRAY;
    commands->at = memory_new(list->count + 1, sizeof *commands->at);
    for (const toml_t *one = single ? list : list->first; one; one = single ? NULL : one->next) {
        argv_t *words = &commands->at[commands->count++];
        TRY(read_words(parser, one, words));
        const char *program = words->count ? words->words[0] : "";
        if (!*program || (words->count == 1 && strchr(program, ' '))) {
            return REFUSE(parser, one,
                          "a command is a program and its arguments, each in its own quotes, as "
                          "in: %s = %s",
                          parser->key->name, parser->key->example);
        }
    }
    return OPTFLEET_OK;
}

static status_t read_timeout(parser_t *parser, const toml_t *seconds, void *target) {
    TRY(need(parser, seconds, TOML_NUMBER));
    if (seconds->number < 0.001 || seconds->number > LONGEST_TIMEOUT_SECONDS) {
        return REFUSE(parser, seconds, "timeout_seconds is from 0.001 to %d, not %s",
                      LONGEST_TIMEOUT_SECONDS, seconds->text);
    }
    *(uint64_t *)target = (uint64_t)((seconds->number * 2000 + 1) / 2);
    return OPTFLEET_OK;
}

static status_t read_switch(parser_t *parser, const toml_t *value, void *target) {
    TRY(need(parser, value, TOML_BOOLEAN));
    *(bool *)target = strcmp(value->text, "true") == 0;
    return OPTFLEET_OK;
}

#define AT(member) offsetof(manifest_t, member)

// In the order of reading: stdin may name one of the inputs.
static const manifest_key_t KEYS[] = {
    {"sources", read_sources, AT(sources), "[\"main.c\", \"util.c\"]"},
    {"cflags", read_words, AT(cflags), "[\"-DNDEBUG\", \"-Iinclude\"]"},
    {"ldflags", read_words, AT(ldflags), "[\"-lm\"]"},
    {"inputs", read_inputs, AT(inputs), "[\"data.txt\"]"},
    {"args", read_words, AT(args), "[\"-n\", \"100\"]"},
    {"outputs", read_outputs, AT(outputs), "[\"out.txt\"]"},
    {"stdin", read_stdin, AT(stdin_name), "\"data.txt\""},
    {"env", read_env, AT(env), "{ THREADS = \"1\" }"},
    {"timeout_seconds", read_timeout, AT(timeout_ms), "10"},
    {"setup", read_commands, AT(setup), "[\"gzip\", \"-d\", \"data.gz\"]"},
    {"check", read_commands, AT(check), "[\"cmp\", \"out.txt\", \"expected.txt\"]"},
    {"ignore_stdout", read_switch, AT(ignore_stdout), "true"},
};

static const manifest_key_t *find_key(const char *name) {
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        if (strcmp(KEYS[i].name, name) == 0) {
            return &KEYS[i];
        }
    }
    return NULL;
}

static status_t refuse_unknown(const parser_t *parser, const toml_t *entry) {
    SCOPED_BUFFER known = {0};
    const char *near = NULL;
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        near = strncasecmp(KEYS[i].name, entry->key, 3) == 0 ? KEYS[i].name : near;
        buffer_print(&known, "%s%s", i ? ", " : "", KEYS[i].name);
    }
    return REFUSE(parser, entry, "unknown key '%.80s'; %s %s%s", entry->key,
                  near ? "did you mean" : "the keys are", near ? near : known.data,
                  near ? "?" : "");
}

// A key that follows [env] belongs to it, which is rarely what was meant.
static status_t check_keys(const parser_t *parser, const toml_t *root) {
    for (const toml_t *entry = root->first; entry; entry = entry->next) {
        if (!find_key(entry->key)) {
            return refuse_unknown(parser, entry);
        }
        for (const toml_t *inner = entry->first; inner && inner->key; inner = inner->next) {
            if (find_key(inner->key) && inner->line > entry->line && !entry->extensible) {
                return REFUSE(parser, inner, "'%s' is inside [%s] here; move it above that line",
                              inner->key, entry->key);
            }
        }
    }
    return OPTFLEET_OK;
}

static status_t read_keys(parser_t *parser, const toml_t *root) {
    TRY(check_keys(parser, root));
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        parser->key = &KEYS[i];
        for (const toml_t *entry = root->first; entry; entry = entry->next) {
            if (strcmp(entry->key, KEYS[i].name) == 0) {
                TRY(KEYS[i].read(parser, entry, (char *)parser->manifest + KEYS[i].offset));
            }
        }
    }
    if (parser->folder && parser->manifest->sources.count == 0) {
        return REFUSE(parser, root, "the manifest names no sources; add: sources = %s",
                      KEYS[0].example);
    }
    return OPTFLEET_OK;
}

status_t manifest_parse(slice_t text, const char *path, const char *folder, manifest_t **manifest,
                        err_t *err) {
    *manifest = NULL;
    if (folder && text.size > MANIFEST_MAX_TEXT_BYTES) {
        return err_set(err, OPTFLEET_OVERLOADED, "%s is larger than the limit of %zu MiB", path,
                       MANIFEST_MAX_TEXT_BYTES / MIB);
    }
    SCOPED_ARENA arena = {0};
    toml_t *root = NULL;
    status_t status = toml_parse(text, path, &arena, &root, err);
    if (status == OPTFLEET_OK) {
        *manifest = manifest_new();
        status = read_keys(&(parser_t){*manifest, path, folder, .err = err}, root);
    }
    if (status != OPTFLEET_OK) {
        manifest_destroy(manifest);
    }
    return status;
}
