// Tells what a file is without changing it. SQLite cannot: on its first read it may replay a
// journal, or create -wal and -shm files.
#ifndef LOG_IDENTIFY_H
#define LOG_IDENTIFY_H

#include "common/base/error.h"

#include <stdint.h>

typedef enum {
    KIND_EMPTY,
    KIND_LOG,
    KIND_COMPILERGYM, // only the two tables of its SynchronousSqliteLogger
    KIND_FOREIGN,
} file_kind_t;

// `fd` is open on `path`. `*version` is a log's schema version, as its header has it.
status_t identify(int fd, const char *path, file_kind_t *kind, uint32_t *version, err_t *err);

// Fails if `version` is past `known`.
status_t identify_check_version(const char *path, uint32_t version, uint32_t known, err_t *err);

// A name that SQLite takes for neither ":memory:" nor a URI, as a new string.
char *identify_plain_name(const char *path);

// A URI through which a file gets no lock, journal or write, as a new string.
char *identify_immutable_uri(const char *path);

#endif
