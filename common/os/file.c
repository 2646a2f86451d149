#include "common/os/file.h"

#include "common/base/digest.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 }; // as in the kernel

static const char *const DATABASE_ENDINGS[] = {"", "-wal", "-shm", "-journal"};

static status_t failed(err_t *err, const char *verb, const char *path) {
    status_t status = errno == ENOENT ? OPTFLEET_NOT_FOUND : OPTFLEET_SYSTEM;
    return err_set(err, status, "cannot %s %s: %s", verb, path, strerror(errno));
}

status_t file_read(const char *path, size_t limit_bytes, buffer_t *content, err_t *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        return failed(err, "read", path);
    }
    status_t status = OPTFLEET_OK;
    char chunk[16384];
    for (ssize_t size = 1; size != 0 && status == OPTFLEET_OK;) {
        size = read(fd, chunk, sizeof chunk);
        if (size >= 0) {
            buffer_append(content, chunk, (size_t)size);
        } else if (errno != EINTR) {
            status = failed(err, "read", path);
        }
        if (content->size > limit_bytes) {
            status = err_set(err, OPTFLEET_OVERLOADED, "%s is larger than the limit of %zu MiB",
                             path, limit_bytes / MIB);
        }
    }
    close(fd);
    return status;
}

bool file_write_all(int fd, slice_t content) {
    for (size_t done = 0; done < content.size;) {
        ssize_t size = write(fd, content.data + done, content.size - done);
        if (size < 0 && errno != EINTR) {
            return false;
        }
        done += size > 0 ? (size_t)size : 0;
    }
    return true;
}

// The descriptor that a path such as /dev/fd/1 stands for, or -1.
static int descriptor_named(const char *path) {
    char *folder = file_folder_of(path);
    char *real = realpath(folder, NULL);
    char *own = realpath("/proc/self/fd", NULL);
    int fd = real && own && strcmp(real, own) == 0 ? (int)strtol(basename(path), NULL, 10) : -1;
    free(folder);
    free(real);
    free(own);
    return fd;
}

// Unlike realpath(), this also follows a link to a file that is not there yet, and it stops at a
// descriptor.
static char *follow_links(const char *path) {
    char *at = text_copy(slice_of(path));
    char target[PATH_MAX];
    for (int hops = 0; hops < MOST_LINKS; hops++) {
        ssize_t size = readlink(at, target, sizeof target - 1);
        if (size <= 0 || descriptor_named(at) >= 0) {
            break;
        }
        target[size] = '\0';
        int kept = target[0] == '/' ? 0 : (int)(basename(at) - at);
        char *next = text_format("%.*s%s", kept, at, target);
        free(at);
        at = next;
    }
    return at;
}

bool file_is_stream(const char *path) {
    SCOPED_TEXT target = follow_links(path);
    struct stat info;
    return descriptor_named(target) >= 0 ||
           (stat(path, &info) == 0 && !S_ISREG(info.st_mode) && !S_ISDIR(info.st_mode));
}

bool file_has_content(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && info.st_size > 0 && !file_is_stream(path);
}

// Opening /dev/stdout anew would give it an offset of its own, and fails for a socket.
status_t file_open_end(const char *path, int *fd, err_t *err) {
    SCOPED_TEXT target = follow_links(path);
    int own = descriptor_named(target);
    *fd = own >= 0 ? fcntl(own, F_DUPFD_CLOEXEC, 0)
                   : open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    return *fd >= 0 ? OPTFLEET_OK : failed(err, "write", path);
}

status_t file_append(int fd, const char *path, slice_t content, err_t *err) {
    struct stat before;
    bool is_regular = fstat(fd, &before) == 0 && S_ISREG(before.st_mode);
    if (file_write_all(fd, content)) {
        return OPTFLEET_OK;
    }
    status_t status = failed(err, "write", path);
    if (is_regular && ftruncate(fd, before.st_size) != 0) {
        return failed(err, "take a partial write out of", path);
    }
    return status;
}

status_t file_draft_open(const char *path, file_draft_t *draft, err_t *err) {
    *draft = (file_draft_t){.name = path, .fd = -1};
    if (file_is_stream(path)) {
        return file_open_end(path, &draft->fd, err);
    }
    char mark[17];
    digest_random_hex(mark, sizeof mark / 2);
    draft->target = follow_links(path);
    draft->path = text_format("%.*s.%s.partial", (int)(basename(draft->target) - draft->target),
                              draft->target, mark);
    struct stat old;
    bool replaces = stat(path, &old) == 0;
    mode_t mode = replaces ? old.st_mode & ACCESSPERMS : 0666;
    draft->fd = open(draft->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (draft->fd < 0) {
        return failed(err, "write", path);
    }
    if (replaces) {
        fchmod(draft->fd, mode); // whatever the umask
    }
    draft->replaces = replaces;
    return OPTFLEET_OK;
}

status_t file_draft_close(file_draft_t *draft, status_t status, err_t *err) {
    // Without the sync, a power cut could leave neither the old content nor the new.
    if (status == OPTFLEET_OK && draft->replaces && fsync(draft->fd) != 0) {
        status = failed(err, "write", draft->name);
    }
    if (draft->fd >= 0 && close(draft->fd) != 0 && status == OPTFLEET_OK) {
        status = failed(err, "write", draft->name);
    }
    if (status == OPTFLEET_OK && draft->path && rename(draft->path, draft->target) != 0) {
        status = failed(err, "write", draft->name);
    }
    if (status != OPTFLEET_OK && draft->path) {
        unlink(draft->path);
    }
    free(draft->path);
    free(draft->target);
    return status;
}

status_t file_write(const char *path, slice_t content, err_t *err) {
    file_draft_t draft;
    status_t status = file_draft_open(path, &draft, err);
    if (status == OPTFLEET_OK && !file_write_all(draft.fd, content)) {
        status = failed(err, "write", path);
    }
    return file_draft_close(&draft, status, err);
}

char *file_unused_name(const char *stem, const char *suffix) {
    char *name = text_format("%s%s", stem, suffix);
    struct stat info;
    for (unsigned number = 2; lstat(name, &info) == 0; number++) {
        free(name);
        name = text_format("%s-%u%s", stem, number, suffix);
    }
    return name;
}

static bool is_database(const char *path) {
    static const char MAGIC[] = "SQLite format 3";
    char head[sizeof MAGIC];
    struct stat info;
    // To open a pipe, even for reading, would disturb whoever is at its other end.
    bool is_regular = stat(path, &info) == 0 && S_ISREG(info.st_mode);
    int fd = is_regular ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    bool found = fd >= 0 && read(fd, head, sizeof head) == (ssize_t)sizeof head &&
                 memcmp(head, MAGIC, sizeof head) == 0;
    file_close(fd);
    return found;
}

status_t file_spare_database(const char *path, const char *log, err_t *err) {
    char *target = follow_links(path);
    bool is_log = false;
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(DATABASE_ENDINGS); i++) {
        if (text_ends_with(target, DATABASE_ENDINGS[i])) {
            SCOPED_TEXT stem =
                text_copy((slice_t){target, strlen(target) - strlen(DATABASE_ENDINGS[i])});
            is_log = is_log || (log && file_is_same(stem, log));
            found = found || is_database(stem);
        }
    }
    free(target);
    if (is_log) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "%s would replace the log; name another file",
                       path);
    }
    return found ? err_set(err, OPTFLEET_BAD_ARGUMENT,
                           "%s holds a log or another database, which is never replaced; name "
                           "another file",
                           path)
                 : OPTFLEET_OK;
}

static char *identity_under(const char *path, const char *name) {
    struct stat info;
    return stat(path, &info) == 0
               ? text_format("%ju:%ju/%s", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino, name)
               : NULL;
}

char *file_identity(const char *path) {
    char *identity = identity_under(path, "");
    if (identity) {
        return identity;
    }
    SCOPED_TEXT target = follow_links(path);
    SCOPED_TEXT folder = file_folder_of(target);
    identity = identity_under(folder, basename(target));
    identity = identity ? identity : text_format("?%s", target);
    return identity;
}

bool file_is_same(const char *one, const char *other) {
    char *identities[] = {file_identity(one), file_identity(other)};
    bool same = strcmp(identities[0], identities[1]) == 0;
    free(identities[0]);
    free(identities[1]);
    return same;
}

status_t file_check_writable(const char *path, err_t *err) {
    struct stat info;
    bool exists = stat(path, &info) == 0;
    if (exists && S_ISDIR(info.st_mode)) {
        return err_set(err, OPTFLEET_SYSTEM, "cannot write %s: it is a folder; name a file", path);
    }
    SCOPED_TEXT target = follow_links(path);
    SCOPED_TEXT folder = file_folder_of(target);
    // A rename would get past a file's own protection.
    bool writable = file_is_stream(path) ||
                    (access(folder, W_OK | X_OK) == 0 && (!exists || access(path, W_OK) == 0));
    return writable ? OPTFLEET_OK : failed(err, "write", path);
}

status_t file_make_parents(const char *path, err_t *err) {
    // A shell leaves --log=~/run.db as it is, and a folder named ~ is dangerous to remove.
    if (slice_starts_with(slice_of(path), "~/") && access("~", F_OK) != 0) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "the ~ in %s was not expanded; write $HOME",
                       path);
    }
    SCOPED_TEXT prefix = text_copy(slice_of(path));
    status_t status = OPTFLEET_OK;
    for (char *at = prefix; *at && status == OPTFLEET_OK; at++) {
        if (*at == '/' && at != prefix) {
            *at = '\0';
            if (mkdir(prefix, 0777) != 0 && errno != EEXIST) {
                status = failed(err, "create", prefix);
            }
            *at = '/';
        }
    }
    return status;
}

void file_remove_folder(const char *path) {
    DIR *folder = opendir(path);
    if (!folder) {
        return;
    }
    int fd = dirfd(folder);
    for (struct dirent *entry = readdir(folder); entry && fd >= 0; entry = readdir(folder)) {
        unlinkat(fd, entry->d_name, 0);
    }
    closedir(folder);
    rmdir(path);
}

char *file_folder_of(const char *path) {
    const char *slash = strrchr(path, '/');
    if (!slash) {
        return text_copy(slice_of("."));
    }
    return text_copy((slice_t){path, slash == path ? 1 : (size_t)(slash - path)});
}

void file_close(int fd) {
    if (fd >= 0) {
        close(fd);
    }
}
