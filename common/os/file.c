#include "common/os/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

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

static bool write_in_place(const char *path, slice_t content) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd >= 0 && file_write_all(fd, content)) {
        return close(fd) == 0;
    }
    int cause = errno;
    file_close(fd);
    errno = cause;
    return false;
}

// Devices, pipes and links must be written through, not replaced.
static bool is_special(const char *path) {
    struct stat info;
    return lstat(path, &info) == 0 && !S_ISREG(info.st_mode);
}

status_t file_write(const char *path, slice_t content, err_t *err) {
    if (is_special(path)) {
        return write_in_place(path, content) ? OPTFLEET_OK : failed(err, "write", path);
    }
    char *partial = text_format("%s.%d.partial", path, (int)getpid());
    status_t status = OPTFLEET_OK;
    if (!write_in_place(partial, content) || rename(partial, path) != 0) {
        status = failed(err, "write", path);
        unlink(partial);
    }
    free(partial);
    return status;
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

status_t file_spare_database(const char *path, err_t *err) {
    static const char *const ENDINGS[] = {"", "-wal", "-shm", "-journal"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(ENDINGS) && !found; i++) {
        if (text_ends_with(path, ENDINGS[i])) {
            char *stem = text_copy((slice_t){path, strlen(path) - strlen(ENDINGS[i])});
            found = is_database(stem);
            free(stem);
        }
    }
    return found ? err_set(err, OPTFLEET_BAD_ARGUMENT,
                           "%s holds a log or another database, which is never replaced; name "
                           "another file",
                           path)
                 : OPTFLEET_OK;
}

static bool is_same_inode(const char *one, const char *other) {
    struct stat a;
    struct stat b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool file_is_same(const char *one, const char *other) {
    char *folders[] = {file_folder_of(one), file_folder_of(other)};
    bool same =
        strcmp(one, other) == 0 || is_same_inode(one, other) ||
        (strcmp(basename(one), basename(other)) == 0 && is_same_inode(folders[0], folders[1]));
    free(folders[0]);
    free(folders[1]);
    return same;
}

status_t file_check_writable(const char *path, err_t *err) {
    TRY(file_spare_database(path, err));
    struct stat info;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode)) {
        return err_set(err, OPTFLEET_SYSTEM, "cannot write %s: it is a folder; name a file", path);
    }
    char *folder = file_folder_of(path);
    bool writable = is_special(path) || access(folder, W_OK | X_OK) == 0;
    status_t status = writable ? OPTFLEET_OK : failed(err, "write", path);
    free(folder);
    return status;
}

status_t file_make_parents(const char *path, err_t *err) {
    // A shell leaves --log=~/run.db as it is, and a folder named ~ is dangerous to remove.
    if (slice_starts_with(slice_of(path), "~/") && access("~", F_OK) != 0) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "the ~ in %s was not expanded; write $HOME",
                       path);
    }
    char *prefix = text_copy(slice_of(path));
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
    free(prefix);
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
