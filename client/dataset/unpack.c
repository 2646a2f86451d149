#include "client/dataset/unpack.h"

#include "client/util/path.h"
#include "common/os/file.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum { CHUNK_BYTES = 1 << 18, MOST_ENTRIES = 1 << 22, MOST_GIB = 64, CHECK_EVERY = 64 };
#define QUIET_BYTES (32 * MIB) // less is unpacked before anyone misses the progress

// clang-format off
#define FUNCTIONS(X) \
    X(read_new) X(read_support_filter_all) X(read_support_format_tar) X(read_support_format_zip) \
    X(read_open_filename) X(read_next_header) X(read_data) X(read_free) X(error_string) \
    X(entry_pathname) X(entry_hardlink) X(entry_filetype)
// clang-format on
#define MEMBER(name) __typeof__(archive_##name) *(name);
#define SYMBOL(name) "archive_" #name,

typedef struct {
    FUNCTIONS(MEMBER)
} libarchive_t;

typedef struct {
    libarchive_t library;
    install_job_t *job;
    const char *path;
    const char *folder;
    unpack_rename_t rename;
    struct archive *reader;
    char *chunk;
    uint64_t bytes;
    uint64_t reads;
} unpacker_t;

static status_t unreadable(const unpacker_t *self) {
    const char *reason = self->library.error_string(self->reader);
    return err_set(self->job->err, OPTFLEET_BAD_PROGRAM, "cannot unpack %s: %s; fetch it again",
                   self->path, reason ? reason : "it is damaged");
}

static status_t unwritable(const unpacker_t *self, const char *path) {
    return err_set(self->job->err, OPTFLEET_SYSTEM, "cannot write %s: %s%s", path, strerror(errno),
                   errno == ENOSPC ? "; make room, or set OPTFLEET_DATA" : "");
}

static status_t too_large(const unpacker_t *self) {
    return err_set(self->job->err, OPTFLEET_OVERLOADED,
                   "%s holds more than the limit of %d GiB or %d files", self->path, MOST_GIB,
                   MOST_ENTRIES);
}

static status_t copy_data(unpacker_t *self, int fd, const char *path) {
    while (true) {
        if (++self->reads % CHECK_EVERY == 0) {
            TRY(job_check(self->job));
        }
        if (self->bytes > QUIET_BYTES) {
            job_show(self->job, "unpacked", self->bytes, 0);
        }
        la_ssize_t size = self->library.read_data(self->reader, self->chunk, CHUNK_BYTES);
        if (size <= 0) {
            return size == 0 ? OPTFLEET_OK : unreadable(self);
        }
        self->bytes += (uint64_t)size;
        if (self->bytes >> 30 >= MOST_GIB) {
            return too_large(self);
        }
        if (!file_write_all(fd, (slice_t){self->chunk, (size_t)size})) {
            return unwritable(self, path);
        }
    }
}

static status_t write_file(unpacker_t *self, const char *path) {
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC;
    int fd = open(path, flags, 0666);
    if (fd < 0 && errno == ENOENT) {
        TRY(file_make_parents(path, self->job->err));
        fd = open(path, flags, 0666);
    }
    if (fd < 0) {
        return unwritable(self, path);
    }
    status_t status = copy_data(self, fd, path);
    return close(fd) != 0 && status == OPTFLEET_OK ? unwritable(self, path) : status;
}

// Leaves `path` null for an entry that is not wanted.
static status_t place(const unpacker_t *self, const char *name, char **path) {
    while (name && path_after(name, "./")) {
        name += 2;
    }
    if (!name || !path_is_inside(name)) {
        return err_set(self->job->err, OPTFLEET_BAD_PROGRAM,
                       "%s holds '%.300s', which would leave its folder; do not use this archive",
                       self->path, name ? name : "?");
    }
    name = self->rename ? self->rename(name) : name;
    *path = name ? path_join(self->folder, name) : NULL;
    return OPTFLEET_OK;
}

static status_t write_link(const unpacker_t *self, const char *original, const char *path) {
    char *target = NULL;
    TRY(place(self, original, &target));
    status_t status = file_make_parents(path, self->job->err);
    if (status == OPTFLEET_OK && target && link(target, path) != 0 && errno != ENOENT) {
        status = unwritable(self, path);
    }
    free(target);
    return status;
}

static status_t write_entry(unpacker_t *self, struct archive_entry *entry) {
    const char *original = self->library.entry_hardlink(entry);
    if (!original && self->library.entry_filetype(entry) != AE_IFREG) {
        return OPTFLEET_OK;
    }
    SCOPED_TEXT path = NULL;
    status_t status = place(self, self->library.entry_pathname(entry), &path);
    if (path) {
        status = original ? write_link(self, original, path) : write_file(self, path);
    }
    return status;
}

static status_t write_entries(unpacker_t *self) {
    const libarchive_t *library = &self->library;
    library->read_support_filter_all(self->reader);
    library->read_support_format_tar(self->reader);
    library->read_support_format_zip(self->reader);
    if (library->read_open_filename(self->reader, self->path, CHUNK_BYTES) != ARCHIVE_OK) {
        return unreadable(self);
    }
    for (size_t count = 0; count < MOST_ENTRIES; count++) {
        struct archive_entry *entry = NULL;
        int code = library->read_next_header(self->reader, &entry);
        // A warning is about a name that the locale cannot spell; its bytes are still right.
        if (code != ARCHIVE_OK && code != ARCHIVE_WARN) {
            return code == ARCHIVE_EOF ? OPTFLEET_OK : unreadable(self);
        }
        TRY(write_entry(self, entry));
    }
    return too_large(self);
}

status_t unpack_archive(install_job_t *job, const char *archive, const char *folder,
                        unpack_rename_t rename) {
    unpacker_t self = {.job = job, .path = archive, .folder = folder, .rename = rename};
    TRY(job_load_library(job, (const char *const[]){"libarchive.so.13", NULL}, "libarchive13",
                         (const char *const[]){FUNCTIONS(SYMBOL) NULL}, &self.library));
    job_say(job, "unpacking %s", path_last(archive));
    self.reader = memory_check(self.library.read_new());
    self.chunk = memory_new(CHUNK_BYTES, 1);
    status_t status = write_entries(&self);
    self.library.read_free(self.reader);
    free(self.chunk);
    return status;
}
