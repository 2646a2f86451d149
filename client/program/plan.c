#include "client/program/plan.h"

#include "client/util/path.h"
#include "common/os/file.h"

#include <strings.h>

bool plan_knows_suffix(const char *path, const char **language) {
    static const char *const FORMATS[][2] = {
        {".c", "c"},
        {".i", "cpp-output"},
        {".ii", "c++-cpp-output"},
        {".cc", "c++"},
        {".cpp", "c++"},
        {".cxx", "c++"},
        {".cp", "c++"},
        {".c++", "c++"},
        {".C", "c++"},
        {".CC", "c++"},
        {".CPP", "c++"},
        {".CXX", "c++"},
        {".C++", "c++"},
        {".cppm", "c++-module"},
        {".ccm", "c++-module"},
        {".cxxm", "c++-module"},
        {".c++m", "c++-module"},
        {".ixx", "c++-module"},
        {".ll"},
        {".bc"},
    };
    const char *suffix = strrchr(path, '.');
    for (size_t i = 0; suffix && i < COUNT_OF(FORMATS); i++) {
        if (strcmp(suffix, FORMATS[i][0]) == 0) {
            *language = FORMATS[i][1];
            return true;
        }
    }
    return false;
}

bool plan_is_manifest(const char *path) {
    const char *suffix = strrchr(path, '.');
    return suffix && strcasecmp(suffix, ".toml") == 0;
}

static char *keep(plan_t *plan, const char *text) {
    return text ? (char *)arena_copy(&plan->arena, slice_of(text)).data : NULL;
}

void plan_add(plan_t *plan, unit_t unit) {
    char **cflags = arena_new(&plan->arena, unit.cflag_count, sizeof *cflags);
    for (size_t i = 0; i < unit.cflag_count; i++) {
        cflags[i] = keep(plan, unit.cflags[i]);
    }
    unit.cflags = cflags;
    unit.path = keep(plan, unit.path);
    unit.folder = keep(plan, unit.folder);
    unit.language = keep(plan, unit.language);
    unit.data = unit.data.data ? arena_copy(&plan->arena, unit.data) : unit.data;
    plan->units = memory_grow(plan->units, &plan->capacity, plan->count + 1, sizeof unit);
    plan->units[plan->count++] = unit;
}

status_t plan_set_manifest(plan_t *plan, manifest_t **manifest, err_t *err) {
    if (plan->manifest) {
        manifest_destroy(manifest);
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "two runnable programs cannot be linked; list all sources in one manifest");
    }
    plan->manifest = *manifest;
    *manifest = NULL;
    return OPTFLEET_OK;
}

static status_t add_manifest(plan_t *plan, const char *path, slice_t text, err_t *err) {
    SCOPED_TEXT folder = file_folder_of(path);
    manifest_t *manifest = NULL;
    status_t status = manifest_parse(text, path, folder, &manifest, err);
    for (size_t i = 0; manifest && i < manifest->sources.count; i++) {
        plan_add(plan,
                 (unit_t){manifest->sources.words[i], folder, .cflags = manifest->cflags.words,
                          .cflag_count = manifest->cflags.count});
    }
    return status == OPTFLEET_OK ? plan_set_manifest(plan, &manifest, err) : status;
}

status_t plan_add_file(plan_t *plan, const char *path, slice_t data, err_t *err) {
    if (!plan_is_manifest(path)) {
        plan_add(plan, (unit_t){path, .data = data});
        return OPTFLEET_OK;
    }
    SCOPED_BUFFER text = {0};
    TRY(data.data ? OPTFLEET_OK : file_read(path, MANIFEST_MAX_TEXT_BYTES, &text, err));
    return add_manifest(plan, path, data.data ? data : buffer_slice(&text), err);
}

void plan_list_files(const plan_t *plan, plan_files_t *list) {
    for (size_t i = 0; i < plan->files_read.count; i++) {
        argv_add(&list->files, "%s", plan->files_read.words[i]);
    }
    for (size_t i = 0; i < plan->count; i++) {
        const unit_t *unit = &plan->units[i];
        if (!unit->in_dataset) {
            argv_add(&list->folders, "%s", unit->folder ? unit->folder : "");
        }
        if (!unit->in_dataset && !unit->data.data) {
            SCOPED_TEXT path = path_join(unit->folder, unit->path);
            argv_add(&list->files, "%s", path);
        }
    }
    for (size_t i = 0; list->folders.count && plan->manifest && i < plan->manifest->paths.count;
         i++) {
        argv_add(&list->files, "%s", plan->manifest->paths.words[i]);
    }
}

void plan_release(plan_t *plan) {
    argv_release(&plan->files_read);
    manifest_destroy(&plan->manifest);
    arena_release(&plan->arena);
    free(plan->units);
    *plan = (plan_t){0};
}
