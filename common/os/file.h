// Whole files in and out.
#ifndef COMMON_OS_FILE_H
#define COMMON_OS_FILE_H

#include "common/base/memory.h"

// Appends a file to `content`. One larger than `limit_bytes` is refused.
status_t file_read(const char *path, size_t limit_bytes, buffer_t *content, err_t *err);

// Replaces a regular file in one step, so that a failure leaves the old one whole. A link is
// followed, the file keeps its permissions, and a stream is written to.
status_t file_write(const char *path, slice_t content, err_t *err);

// The same for content that comes in pieces: write those to `fd`, or through `path`.
typedef struct {
    const char *name; // as the caller gave it
    char *target;
    char *path; // of the draft, beside the target; null for a stream
    int fd;
    bool replaces;
} file_draft_t;

// Close the draft even if this fails.
status_t file_draft_open(const char *path, file_draft_t *draft, err_t *err);

// Puts the draft in place if `status` is OK, and otherwise drops it. Returns the first failure.
status_t file_draft_close(file_draft_t *draft, status_t status, err_t *err);

// Opens a stream, or a file to add to, which it makes if need be.
status_t file_open_end(const char *path, int *fd, err_t *err);

// Adds all of `content` to a file, or none of it. `path` is only for the message.
status_t file_append(int fd, const char *path, slice_t content, err_t *err);

// A device, a pipe, or a descriptor such as /dev/stdout: what is written to, and never replaced.
bool file_is_stream(const char *path);

// Whether file_write() would take the place of anything.
bool file_has_content(const char *path);

// The first of STEM+SUFFIX, STEM-2+SUFFIX and so on that is free, as a new string.
char *file_unused_name(const char *stem, const char *suffix);

// Fails if `path` is a SQLite file, or one of those that SQLite keeps beside it. `log`, if not
// null, counts as one though it may not be made yet. Closing a file drops this process's locks on
// it, so call this before opening any database.
status_t file_spare_database(const char *path, const char *log, err_t *err);

// A new string that is equal for all names of one file, which need not exist yet.
char *file_identity(const char *path);
bool file_is_same(const char *one, const char *other);

// Fails if file_write() plainly would, or the file is read-only, so that a long job can find out
// first.
status_t file_check_writable(const char *path, err_t *err);

// Creates the folders above `path`.
status_t file_make_parents(const char *path, err_t *err);

// Removes a folder and the files directly in it.
void file_remove_folder(const char *path);

// The part of `path` before its last slash, as a new string.
char *file_folder_of(const char *path);

// Returns false, with errno set, unless everything was written.
bool file_write_all(int fd, slice_t content);

// Does nothing for a negative descriptor.
void file_close(int fd);

#endif
