// compile_commands.json, as CMake, Meson and Bear write it.
#include "client/program/command.h"

#include "client/program/command_words.h"
#include "client/util/path.h"
#include "common/base/table.h"
#include "common/os/file.h"

#include <cjson/cJSON.h>

#define MOST_BYTES (512 * MIB)

typedef struct {
    const char *path;
    argv_t *names;         // if it is being listed
    plan_t *plan;          // otherwise
    command_visit_t visit; // or this, for each entry
    void *context;
    const char *wanted; // null: all
    table_t *seen;      // a file that is built twice counts once, with its first flags
    char *home;         // the folder of the database, absolute
    argv_t header_folders;
    err_t *err;
} database_t;

static const char *text_of(const cJSON *entry, const char *key) {
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, key));
}

static status_t read_words(const cJSON *entry, argv_t *words, err_t *err) {
    const cJSON *argument = NULL;
    cJSON_ArrayForEach(argument, cJSON_GetObjectItemCaseSensitive(entry, "arguments")) {
        argv_add(words, "%s", cJSON_IsString(argument) ? argument->valuestring : "");
    }
    const char *command = words->count ? NULL : text_of(entry, "command");
    return command ? command_split(command, words, err) : OPTFLEET_OK;
}

// Goes by the last -x, or else the suffix, so that a listing need not run clang. CMake precompiles
// a header by way of a file that is named like a source.
static bool is_c_or_cxx(const cJSON *entry) {
    SCOPED_ARGV words = {0};
    read_words(entry, &words, NULL); // a fault is reported when the file is compiled
    const char *language = "none";
    for (size_t i = 0; i < words.count; i++) {
        const char *joined = path_after(words.words[i], "-x");
        if (joined && (*joined || words.words[i + 1])) {
            language = *joined ? joined : words.words[i + 1];
        }
    }
    return strcmp(language, "c") == 0 || strcmp(language, "c++") == 0 ||
           (!strstr(language, "-header") && !path_after(language, "assembler") &&
            plan_knows_suffix(text_of(entry, "file"), &(const char *){NULL}));
}

// Meson gives gcc only the folder of a precompiled header, so its source is found by its own entry.
static void add_header_folders(const database_t *database, argv_t *words) {
    for (size_t i = 0; i < database->header_folders.count && words->count > 0; i++) {
        argv_add(words, "-idirafter%s", database->header_folders.words[i]);
    }
}

static void find_header_folders(database_t *database, const cJSON *entries) {
    const cJSON *entry = NULL;
    cJSON_ArrayForEach(entry, entries) {
        const char *output = text_of(entry, "output");
        const char *directory = text_of(entry, "directory");
        if (output && text_ends_with(output, ".gch") && directory && text_of(entry, "file")) {
            SCOPED_TEXT folder = path_join(database->home, directory);
            SCOPED_TEXT header = path_join(folder, text_of(entry, "file"));
            argv_add(&database->header_folders, "%.*s", (int)(path_last(header) - header), header);
        }
    }
}

static status_t plan_entry(const database_t *database, const cJSON *entry, const char *folder) {
    SCOPED_ARGV words = {0};
    status_t status = read_words(entry, &words, database->err);
    add_header_folders(database, &words);
    if (status == OPTFLEET_OK && !path_is_folder(folder)) {
        status = err_set(database->err, OPTFLEET_NOT_FOUND,
                         "%s names the folder %s, which is not here; configure the build again",
                         database->path, folder);
    }
    if (status == OPTFLEET_OK) {
        status = command_plan_file(&words, folder, text_of(entry, "file"), database->plan,
                                   database->err);
    }
    return status;
}

// The whole path, or any end of it that starts after a slash.
static bool is_named(const char *file, const char *wanted) {
    size_t extra = strlen(file) - strlen(wanted);
    return text_ends_with(file, wanted) && (extra == 0 || file[extra - 1] == '/');
}

static status_t visit_entry(database_t *database, const cJSON *entry, size_t index) {
    const char *name = text_of(entry, "file");
    if (!name || !text_of(entry, "directory") ||
        !(text_of(entry, "command") || cJSON_IsArray(cJSON_GetObjectItem(entry, "arguments")))) {
        return err_set(
            database->err, OPTFLEET_BAD_PROGRAM,
            "entry %zu of %s lacks 'directory', 'file', or 'command' or 'arguments'; let "
            "the build system write it again",
            index + 1, database->path);
    }
    SCOPED_TEXT folder = path_join(database->home, text_of(entry, "directory"));
    SCOPED_TEXT file = path_join(folder, name);
    status_t status = OPTFLEET_OK;
    if (database->visit && is_c_or_cxx(entry)) {
        SCOPED_ARGV words = {0};
        status = read_words(entry, &words, database->err);
        if (status == OPTFLEET_OK) {
            database->visit(database->context, &words, folder, file);
        }
    } else if (!table_get(database->seen, slice_of(file)) &&
               (!database->wanted || is_named(file, database->wanted)) && is_c_or_cxx(entry)) {
        table_put(database->seen, slice_of(file), database, 0);
        if (database->names) {
            argv_add(database->names, "%s#%s", database->path, file);
        } else {
            status = plan_entry(database, entry, folder);
        }
    }
    return status;
}

static status_t visit_entries(database_t *database, const buffer_t *text) {
    const char *start = buffer_slice(text).data;
    const char *end = start;
    cJSON *entries = cJSON_ParseWithOpts(start, &end, true);
    status_t status = OPTFLEET_OK;
    if (!cJSON_IsArray(entries)) {
        size_t line = 1;
        for (size_t i = 0; !entries && i < text->size && start + i < end; i++) {
            line += text->data[i] == '\n';
        }
        status = err_set(database->err, OPTFLEET_BAD_PROGRAM,
                         "%s:%zu: this is no JSON list of compile commands; let the build system "
                         "write it again",
                         database->path, line);
    }
    find_header_folders(database, entries);
    size_t index = 0;
    for (const cJSON *entry = entries ? entries->child : NULL; entry && status == OPTFLEET_OK;
         entry = entry->next) {
        status = visit_entry(database, entry, index++);
    }
    cJSON_Delete(entries);
    return status;
}

static status_t visit(database_t database, size_t *matched) {
    SCOPED_BUFFER text = {0};
    SCOPED_TEXT absolute = path_absolute(database.path);
    database.home = file_folder_of(absolute);
    database.seen = table_new(TABLE_UNLIMITED, NULL);
    status_t status = file_read(database.path, MOST_BYTES, &text, database.err);
    status = status == OPTFLEET_OK ? visit_entries(&database, &text) : status;
    *matched = table_count(database.seen);
    table_destroy(&database.seen);
    argv_release(&database.header_folders);
    free(database.home);
    return status;
}

status_t command_list_database(const char *path, argv_t *names, err_t *err) {
    return visit((database_t){path, .names = names, .err = err}, &(size_t){0});
}

status_t command_visit_database(const char *path, command_visit_t each, void *context, err_t *err) {
    return visit((database_t){path, .visit = each, .context = context, .err = err}, &(size_t){0});
}

status_t command_plan_database(const char *path, const char *file, plan_t *plan, err_t *err) {
    size_t matched = 0;
    TRY(visit((database_t){path, .plan = plan, .wanted = file, .err = err}, &matched));
    if (matched == 0 || (file && matched > 1)) {
        return err_set(err, OPTFLEET_NOT_FOUND,
                       "%s has %zu C or C++ files%s%s; 'optfleet datasets programs %s' lists all",
                       path, matched, file ? " named " : "", file ? file : "", path);
    }
    return OPTFLEET_OK;
}
