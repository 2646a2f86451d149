#include "client/dataset/store.h"

#include "client/util/home.h"
#include "client/util/path.h"
#include "common/os/file.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>

const char *store_setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

// `relative` under the folder that a variable names, or null.
static char *under(const char *variable, const char *relative) {
    const char *folder = store_setting(variable);
    SCOPED_TEXT joined = folder ? path_join(folder, relative) : NULL;
    return joined ? path_absolute(joined) : NULL;
}

static char *under_either(const char *variable, const char *in_home, const char *relative) {
    SCOPED_TEXT longer = path_join(in_home, relative);
    return store_setting(variable) ? under(variable, relative) : under("HOME", longer);
}

status_t store_path(const char *before, const char *name, const char *after, char **path,
                    err_t *err) {
    bool chosen = store_setting("OPTFLEET_DATA");
    SCOPED_TEXT relative =
        text_format("%s%s%s%s", chosen ? "" : "optfleet/datasets/", before, name, after);
    *path = chosen ? under("OPTFLEET_DATA", relative)
                   : under_either("XDG_DATA_HOME", ".local/share", relative);
    return *path ? OPTFLEET_OK
                 : err_set(err, OPTFLEET_NOT_FOUND,
                           "there is no home folder to keep %s in; set OPTFLEET_DATA", name);
}

static char *if_exists(char *path) {
    if (path && !path_exists(path)) {
        free(path);
        return NULL;
    }
    return path;
}

static char *find_borrowed(const entry_t *entry) {
    SCOPED_TEXT relative = text_format("llvm-v0/benchmark/%s/.extracted", entry->name);
    SCOPED_TEXT marker =
        if_exists(under_either("COMPILER_GYM_SITE_DATA", ".local/share/compiler_gym", relative));
    return marker ? file_folder_of(marker) : NULL;
}

char *store_find(const entry_t *entry, bool *borrowed) {
    char *folder = NULL;
    if (entry->origin == ORIGIN_BUNDLED) {
        SCOPED_TEXT relative = path_join("share/optfleet", entry->name);
        folder = home_find(relative);
    } else if (entry->origin != ORIGIN_GENERATOR) {
        (void)store_path("", entry->name, "", &folder, NULL);
        folder = if_exists(folder);
    }
    char *theirs = !folder && entry->origin == ORIGIN_PUBLISHED ? find_borrowed(entry) : NULL;
    if (borrowed) {
        *borrowed = theirs != NULL;
    }
    return theirs ? theirs : folder;
}

status_t store_require(const entry_t *entry, char **folder, err_t *err) {
    *folder = store_find(entry, NULL);
    if (*folder) {
        return OPTFLEET_OK;
    }
    if (entry->origin == ORIGIN_BUNDLED) {
        return err_set(err, OPTFLEET_NOT_FOUND,
                       "%s is not here; set OPTFLEET_HOME to the install prefix", entry->name);
    }
    if (entry->origin == ORIGIN_GENERATOR) {
        return err_set(err, OPTFLEET_NOT_FOUND, "%s has no files: the workers generate it",
                       entry->name);
    }
    return err_set(err, OPTFLEET_NOT_FOUND,
                   "%s is not installed; run 'optfleet datasets install %s'", entry->name,
                   entry->name);
}

char *store_find_download(const char *sha256) {
    SCOPED_TEXT relative = path_join("downloads", sha256);
    char *path = under_either("COMPILER_GYM_CACHE", ".local/cache/compiler_gym", relative);
    return if_exists(path);
}

status_t store_make_folder(const char *path, err_t *err) {
    SCOPED_TEXT inside = text_format("%s/", path);
    return file_make_parents(inside, err);
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *place) {
    (void)info;
    (void)kind;
    (void)place;
    return remove(path);
}

status_t store_remove_tree(const char *path, err_t *err) {
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT) {
        return err_set(err, OPTFLEET_SYSTEM, "cannot remove %s: %s", path, strerror(errno));
    }
    return OPTFLEET_OK;
}
