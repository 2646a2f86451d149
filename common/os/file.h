// Whole files in and out.
#ifndef COMMON_OS_FILE_H
#define COMMON_OS_FILE_H

#include "common/base/memory.h"

// Appends a file to `content`. One larger than `limit_bytes` is refused.
status_t file_read(const char *path, size_t limit_bytes, buffer_t *content, err_t *err);

// Replaces a regular file in one step, so that a failure leaves the old one whole.
status_t file_write(const char *path, slice_t content, err_t *err);

// Fails if `path` is a SQLite file, or one of those that SQLite keeps beside it. Closing a file
// drops this process's locks on it, so call this before opening any database.
status_t file_spare_database(const char *path, err_t *err);

// Whether two paths name one file, which need not exist yet.
bool file_is_same(const char *one, const char *other);

// Fails as file_spare_database() does, or if file_write() plainly would, so that a long job can
// find out first.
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
