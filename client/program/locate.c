#include "client/program/locate.h"

#include "client/home.h"
#include "common/base/memory.h"

#include <dirent.h>

#define BUILTIN "builtin-v0/"

static const char *after(const char *text, const char *prefix) {
    return slice_starts_with(slice_of(text), prefix) ? text + strlen(prefix) : NULL;
}

static int is_source(const struct dirent *entry) {
    return text_ends_with(entry->d_name, ".toml");
}

static status_t locate_builtin(const char *member, char **path, err_t *err) {
    char *folder = home_find("share/optfleet/" BUILTIN);
    struct dirent **entries = NULL;
    int count = folder ? scandir(folder, &entries, is_source, alphasort) : 0;
    buffer_t known = {0};
    for (int i = 0; i < count; i++) {
        slice_t stem = {entries[i]->d_name, strcspn(entries[i]->d_name, ".")};
        if (!*path && slice_is(stem, member)) {
            *path = text_format("%s/%s", folder, entries[i]->d_name);
        }
        buffer_append_text(&known, i ? ", " : "");
        buffer_append(&known, stem.data, stem.size);
        free(entries[i]);
    }
    if (!*path) {
        err_format(err, OPTFLEET_NOT_FOUND, "builtin-v0 has no program '%.200s'; it has %s", member,
                   known.data ? known.data : "none here: set OPTFLEET_HOME to the install prefix");
    }
    buffer_release(&known);
    free(entries);
    free(folder);
    return *path ? OPTFLEET_OK : OPTFLEET_NOT_FOUND;
}

static status_t locate_file(const char *name, char **path, err_t *err) {
    *path = NULL;
    const char *uri = after(name, "benchmark://");
    const char *member = after(uri ? uri : name, BUILTIN);
    if (member && (uri || !strchr(member, '.'))) {
        return locate_builtin(member, path, err);
    }
    const char *file = after(name, "file://");
    if (!file && strstr(name, "://")) {
        return err_set(err, OPTFLEET_NOT_FOUND,
                       "no dataset holds '%.200s'; give a path, or a URI such as builtin-v0/sort",
                       name);
    }
    *path = text_copy(slice_of(file ? file : name));
    return OPTFLEET_OK;
}

status_t locate_program(const char *name, plan_t *plan, err_t *err) {
    char *path = NULL;
    TRY(locate_file(name, &path, err));
    status_t status = plan_add_file(plan, path, (slice_t){0}, err);
    free(path);
    return status;
}
