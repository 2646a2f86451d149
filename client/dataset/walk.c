#include "client/dataset/walk.h"

#include "client/program/plan.h"
#include "client/program/toml.h"
#include "client/util/path.h"
#include "common/base/table.h"
#include "common/env/ir_file.h"
#include "common/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_FILES = 1 << 24 };

typedef struct {
    const char *suffix; // null: any program
    interrupt_t interrupt;
    argv_t *paths;
    err_t *err;
} walk_t;

typedef struct ancestor {
    struct stat info;
    const struct ancestor *parent;
} ancestor_t;

static ir_file_kind_t kind_of(const char *path) {
    char head[IR_FILE_HEAD_BYTES];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? 0 : read(fd, head, sizeof head);
    file_close(fd);
    return ir_file_kind((slice_t){head, size > 0 ? (size_t)size : 0});
}

static bool embeds_bitcode(const char *path) {
    SCOPED_BUFFER file = {0};
    ir_modules_t modules = {0};
    bool found = file_read(path, WIRE_MAX_PAYLOAD_BYTES, &file, NULL) == OPTFLEET_OK &&
                 ir_file_open(buffer_slice(&file), path, &modules, NULL) == OPTFLEET_OK;
    free(modules.at);
    return found;
}

// A broken .bc file counts, so that loading reports it. But ThinLTO leaves an empty index for an
// object that it does not need.
static bool is_program(const char *path) {
    if (text_ends_with(path, ".bc")) {
        return !text_ends_with(path, ".thinlto.bc") && kind_of(path) != IR_FILE_SUMMARY;
    }
    if (plan_knows_suffix(path, &(const char *){NULL}) || plan_is_manifest(path)) {
        return true;
    }
    ir_file_kind_t kind = kind_of(path);
    bool compiled = text_ends_with(path, ".o") || text_ends_with(path, ".obj");
    return kind == IR_FILE_PROGRAM || (kind == IR_FILE_OBJECT && compiled && embeds_bitcode(path));
}

static bool is_loop(const ancestor_t *self) {
    for (const ancestor_t *above = self->parent; above; above = above->parent) {
        if (above->info.st_ino == self->info.st_ino && above->info.st_dev == self->info.st_dev) {
            return true;
        }
    }
    return false;
}

static status_t visit(const walk_t *walk, const char *folder, const ancestor_t *parent);

static status_t visit_entry(const walk_t *walk, const char *folder, const struct dirent *entry,
                            const ancestor_t *parent) {
    SCOPED_TEXT path = text_format("%s/%s", folder, entry->d_name);
    unsigned type = entry->d_type;
    struct stat info;
    if ((type == DT_LNK || type == DT_UNKNOWN) && stat(path, &info) == 0) {
        type = IFTODT(info.st_mode);
    }
    status_t status = type == DT_DIR ? visit(walk, path, parent) : OPTFLEET_OK;
    if (type == DT_REG &&
        (walk->suffix ? text_ends_with(entry->d_name, walk->suffix) : is_program(path))) {
        argv_add(walk->paths, "%s", path);
    }
    if (walk->paths->count > MOST_FILES) {
        return err_set(walk->err, OPTFLEET_OVERLOADED,
                       "a dataset is limited to %d files; name a smaller folder", MOST_FILES);
    }
    return status;
}

static status_t visit(const walk_t *walk, const char *folder, const ancestor_t *parent) {
    if (interrupt_asked(walk->interrupt)) {
        return err_set(walk->err, OPTFLEET_INTERRUPTED, "interrupted");
    }
    ancestor_t self = {.parent = parent};
    DIR *stream = stat(folder, &self.info) == 0 ? opendir(folder) : NULL;
    if (!stream) {
        return err_set(walk->err, OPTFLEET_SYSTEM, "cannot list %s: %s", folder, strerror(errno));
    }
    status_t status = OPTFLEET_OK;
    for (const struct dirent *entry = is_loop(&self) ? NULL : readdir(stream);
         entry && status == OPTFLEET_OK; entry = readdir(stream)) {
        status = entry->d_name[0] == '.' ? OPTFLEET_OK : visit_entry(walk, folder, entry, &self);
    }
    closedir(stream);
    return status;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void walk_sort(argv_t *names) {
    if (names->count == 0) {
        return;
    }
    qsort(names->words, names->count, sizeof *names->words, compare_names);
    size_t kept = 1;
    for (size_t i = 1; i < names->count; i++) {
        if (strcmp(names->words[i], names->words[kept - 1]) == 0) {
            free(names->words[i]);
        } else {
            names->words[kept++] = names->words[i];
        }
    }
    names->words[names->count = kept] = NULL;
}

status_t walk_members(const char *folder, const char *suffix, const char *lead,
                      interrupt_t interrupt, argv_t *found, err_t *err) {
    SCOPED_ARGV paths = {0};
    status_t status = visit(&(walk_t){suffix, interrupt, &paths, err}, folder, NULL);
    for (size_t i = 0; i < paths.count && status == OPTFLEET_OK; i++) {
        const char *name = paths.words[i] + strlen(folder);
        argv_add(found, "%s%.*s", lead, (int)(strlen(name) - strlen(suffix)), name);
    }
    walk_sort(found);
    return status;
}

typedef struct {
    dev_t device;
    ino_t inode;
} identity_t;

static bool identify(const char *path, identity_t *identity) {
    struct stat info;
    bool found = stat(path, &info) == 0;
    *identity = found ? (identity_t){info.st_dev, info.st_ino} : (identity_t){0};
    return found;
}

static void claim_sources(const char *manifest, const toml_t *sources, table_t *claimed) {
    SCOPED_TEXT folder = file_folder_of(manifest);
    for (const toml_t *source = sources->first; source; source = source->next) {
        SCOPED_TEXT path = source->text ? path_join(folder, source->text) : NULL;
        identity_t identity;
        if (path && identify(path, &identity)) {
            table_put(claimed, TABLE_KEY(identity), claimed, 0);
        }
    }
}

// Returns false for another tool's TOML file. A broken manifest counts, so that loading reports it.
static bool read_manifest(const char *path, table_t *claimed) {
    SCOPED_BUFFER text = {0};
    SCOPED_ARENA arena = {0};
    toml_t *root = NULL;
    bool parsed = file_read(path, MANIFEST_MAX_TEXT_BYTES, &text, NULL) == OPTFLEET_OK &&
                  toml_parse(buffer_slice(&text), path, &arena, &root, NULL) == OPTFLEET_OK;
    const char *all = slice_skip_bom(buffer_slice(&text)).data;
    bool counts = !parsed && (path_after(all, "sources") || strstr(all, "\nsources"));
    for (const toml_t *entry = parsed ? root->first : NULL; entry; entry = entry->next) {
        if (strcmp(entry->key, "sources") == 0) {
            claim_sources(path, entry, claimed);
            counts = true;
        }
    }
    return counts;
}

status_t walk_programs(const char *folder, interrupt_t interrupt, argv_t *found, err_t *err) {
    SCOPED_ARGV paths = {0};
    table_t *claimed = table_new(TABLE_UNLIMITED, NULL);
    status_t status = visit(&(walk_t){NULL, interrupt, &paths, err}, folder, NULL);
    for (size_t i = 0; i < paths.count && status == OPTFLEET_OK; i++) {
        if (plan_is_manifest(paths.words[i]) && read_manifest(paths.words[i], claimed)) {
            argv_add(found, "%s", paths.words[i]);
        }
    }
    for (size_t i = 0; i < paths.count && status == OPTFLEET_OK; i++) {
        identity_t identity;
        if (!plan_is_manifest(paths.words[i]) &&
            !(table_count(claimed) > 0 && identify(paths.words[i], &identity) &&
              table_get(claimed, TABLE_KEY(identity)))) {
            argv_add(found, "%s", paths.words[i]);
        }
    }
    table_destroy(&claimed);
    walk_sort(found);
    return status;
}
