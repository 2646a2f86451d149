#include "worker/run/cleanup.h"

#include "common/base/digest.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

// Each level holds a descriptor, so what lies deeper is moved to the top, for another round.
enum { DEEPEST = 64, LEAST_FILE_BYTES = 16384, BLOCK_BYTES = 512 };

typedef struct {
    bool (*keep)(const void *context, const struct stat *file);
    const void *context;
    int top;
    bool again;
} cleanup_t;

typedef struct {
    DIR *entries; // null if it cannot be opened
    int fd;
} folder_t;

static folder_t open_folder(int parent, const char *name) {
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return (folder_t){fd < 0 ? NULL : fdopendir(fd), fd};
}

// Null at the end.
static const char *next_entry(folder_t folder, struct stat *file) {
    for (const struct dirent *entry = readdir(folder.entries); entry;
         entry = readdir(folder.entries)) {
        const char *name = entry->d_name;
        if (strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
            fstatat(folder.fd, name, file, AT_SYMLINK_NOFOLLOW) == 0) {
            return name;
        }
    }
    return NULL;
}

static void clear(cleanup_t *cleanup, int parent, const char *name, unsigned depth) {
    fchmodat(parent, name, S_IRWXU, 0);
    if (depth > DEEPEST) {
        char moved[17];
        digest_random_hex(moved, sizeof moved / 2);
        cleanup->again = renameat(parent, name, cleanup->top, moved) == 0 || cleanup->again;
        return;
    }
    folder_t folder = open_folder(parent, name);
    if (!folder.entries) {
        return;
    }
    int fd = folder.fd;
    cleanup->top = depth == 0 ? fd : cleanup->top;
    struct stat file;
    for (const char *at = next_entry(folder, &file); at; at = next_entry(folder, &file)) {
        if (S_ISDIR(file.st_mode)) {
            clear(cleanup, fd, at, depth + 1);
            unlinkat(fd, at, AT_REMOVEDIR);
        } else if (!cleanup->keep || !cleanup->keep(cleanup->context, &file)) {
            unlinkat(fd, at, 0);
        }
    }
    closedir(folder.entries);
}

void cleanup_empty_folder(const char *path,
                          bool (*keep)(const void *context, const struct stat *file),
                          const void *context) {
    struct stat top;
    cleanup_t cleanup = {keep, context, .again = lstat(path, &top) == 0 && S_ISDIR(top.st_mode)};
    while (cleanup.again) {
        cleanup.again = false;
        clear(&cleanup, AT_FDCWD, path, 0);
    }
}

void cleanup_remove_folder(const char *path) {
    cleanup_empty_folder(path, NULL, NULL);
    rmdir(path);
}

static uint64_t measure(int parent, const char *name, unsigned depth, uint64_t most_bytes) {
    folder_t folder = depth <= DEEPEST ? open_folder(parent, name) : (folder_t){0};
    if (!folder.entries) {
        return 0;
    }
    uint64_t bytes = 0;
    struct stat file;
    for (const char *at = next_entry(folder, &file); at && bytes <= most_bytes;
         at = next_entry(folder, &file)) {
        if (S_ISDIR(file.st_mode)) {
            bytes += measure(folder.fd, at, depth + 1, most_bytes - bytes);
        }
        uint64_t own_bytes = (uint64_t)file.st_blocks * BLOCK_BYTES;
        bytes += own_bytes > LEAST_FILE_BYTES ? own_bytes : LEAST_FILE_BYTES;
    }
    closedir(folder.entries);
    return bytes;
}

uint64_t cleanup_measure(const char *path, uint64_t most_bytes) {
    return measure(AT_FDCWD, path, 0, most_bytes);
}
