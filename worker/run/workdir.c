#include "worker/run/workdir.h"

#include "common/os/file.h"
#include "worker/run/cleanup.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

typedef struct {
    char text[PATH_MAX];
} path_t;

static path_t path_in(const char *folder, const char *name) {
    path_t path;
    text_print(path.text, sizeof path.text, "%s/%s", folder, name);
    return path;
}

static stamp_t stamp_from(const struct stat *file) {
    return (stamp_t){file->st_ino, file->st_size,
                     (int64_t)((uint64_t)file->st_mtim.tv_sec * 1000000000) + file->st_mtim.tv_nsec,
                     file->st_mode};
}

stamp_t stamp_of(const char *path) {
    struct stat file;
    return lstat(path, &file) == 0 ? stamp_from(&file) : (stamp_t){0};
}

static stamp_t stamp_input(const char *folder, const recipe_t *recipe, size_t index) {
    return stamp_of(path_in(folder, recipe->inputs.at[index].name.data).text);
}

static bool is_input(const void *opaque, const struct stat *file) {
    const workdir_t *workdir = opaque;
    for (size_t i = 0; i < workdir->count && file->st_nlink == 1; i++) {
        if (stamp_equal(workdir->written[i], stamp_from(file))) {
            return true;
        }
    }
    return false;
}

// An old, fixed time shows any later write however soon it comes, and suits a program that stores
// it.
status_t workdir_write(const char *path, slice_t data, err_t *err) {
    static const struct timespec TIMES[] = {{.tv_sec = 1000000000}, {.tv_sec = 1000000000}};
    TRY(file_make_parents(path, err));
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700);
    status_t status = fd >= 0 && file_write_all(fd, data) && futimens(fd, TIMES) == 0
                          ? OPTFLEET_OK
                          : err_set(err, OPTFLEET_SYSTEM, "a worker cannot write %.400s: %s", path,
                                    strerror(errno));
    file_close(fd);
    return status;
}

status_t workdir_lay(workdir_t *workdir, const char *folder, const recipe_t *recipe, err_t *err) {
    if (!digest_equal(&workdir->recipe, &recipe->id)) {
        workdir_release(workdir);
        size_t count = recipe->inputs.count;
        *workdir = (workdir_t){recipe->id, memory_new(count + 1, sizeof(stamp_t)),
                               memory_new(count + 1, sizeof(stamp_t)), count};
    }
    if (!S_ISDIR(stamp_of(folder).mode)) {
        unlink(folder);
        mkdir(folder, 0700);
    }
    for (size_t i = 0; i < workdir->count; i++) {
        if (!stamp_equal(workdir->written[i], stamp_input(folder, recipe, i))) {
            workdir->written[i] = (stamp_t){0};
        }
    }
    cleanup_empty_folder(folder, is_input, workdir);
    for (size_t i = 0; i < workdir->count; i++) {
        path_t path = path_in(folder, recipe->inputs.at[i].name.data);
        if (!stamp_of(path.text).mode) {
            TRY(workdir_write(path.text, recipe->inputs.at[i].data, err));
            workdir->written[i] = stamp_of(path.text);
        }
    }
    return OPTFLEET_OK;
}

void workdir_note_inputs(workdir_t *workdir, const char *folder, const recipe_t *recipe) {
    for (size_t i = 0; i < workdir->count; i++) {
        workdir->set_up[i] = stamp_input(folder, recipe, i);
    }
}

bool workdir_is_disturbed(const workdir_t *workdir, const char *folder, const recipe_t *recipe) {
    for (size_t i = 0; i < workdir->count; i++) {
        if (!stamp_equal(workdir->set_up[i], stamp_input(folder, recipe, i))) {
            return true;
        }
    }
    return false;
}

status_t workdir_install(const char *folder, const char *executable, err_t *err) {
    path_t path = path_in(folder, RECIPE_PROGRAM);
    if (stamp_equal(stamp_of(path.text), stamp_of(executable))) {
        return OPTFLEET_OK;
    }
    unlink(path.text);
    return link(executable, path.text) == 0
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_SYSTEM, "a worker cannot make %.400s: %s", path.text,
                         strerror(errno));
}

// The job is not confined, so it must not follow a link that a command has left. No command is
// running, so none can come back between this and the use of the path.
static path_t output_path(const char *folder, const char *name) {
    path_t path = path_in(folder, name);
    for (char *at = path.text + strlen(folder) + 1; (at = strchr(at, '/')); *at++ = '/') {
        *at = '\0';
        if (S_ISLNK(stamp_of(path.text).mode) && unlink(path.text) != 0) {
            return (path_t){""};
        }
    }
    return path;
}

int workdir_open_output(const char *folder, const char *name) {
    return open(output_path(folder, name).text, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

void workdir_remove_outputs(const char *folder, const recipe_t *recipe) {
    for (size_t i = 0; i < recipe->outputs.count; i++) {
        bool kept = false;
        for (size_t k = 0; k < recipe->inputs.count && !kept; k++) {
            kept = slice_is(recipe->inputs.at[k].name, recipe->outputs.words[i]);
        }
        path_t path = output_path(folder, recipe->outputs.words[i]);
        if (!kept) {
            unlink(path.text);
            file_make_parents(path.text, NULL);
        }
    }
}

void workdir_release(workdir_t *workdir) {
    free(workdir->written);
    free(workdir->set_up);
    *workdir = (workdir_t){0};
}
