#include "log/identify.h"

#include "common/base/memory.h"
#include "log/schema.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum { HEADER_BYTES = 100, HEADER_VERSION_AT = 60, HEADER_APPLICATION_AT = 68 };

static uint32_t read_big_endian(const uint8_t *at) {
    return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

char *identify_plain_name(const char *path) {
    return text_format("%s%s", path[0] == '/' ? "" : "./", path);
}

char *identify_immutable_uri(const char *path) {
    buffer_t uri = {0};
    buffer_append_text(&uri, "file:");
    for (const char *at = path; *at; at++) {
        char escaped[4];
        text_print(escaped, sizeof escaped, isalnum((uint8_t)*at) ? "%c" : "%%%02x", (uint8_t)*at);
        buffer_append_text(&uri, escaped);
    }
    buffer_append_text(&uri, "?immutable=1");
    return uri.data;
}

static bool is_compilergym(const char *path) {
    SCOPED_TEXT uri = identify_immutable_uri(path);
    sqlite3 *handle = NULL;
    sqlite3_stmt *query = NULL;
    sqlite3_open_v2(uri, &handle, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL);
    sqlite3_prepare_v2(
        handle,
        "SELECT (SELECT group_concat(name) FROM pragma_table_info('States')) = "
        "'benchmark_uri,done,ir_instruction_count_oz_reward,state_id,actions' AND "
        "(SELECT group_concat(name) FROM pragma_table_info('Observations')) = "
        "'state_id,ir_instruction_count,compressed_llvm_ir,pickled_compressed_programl,autophase,"
        "instcount' AND (SELECT count(*) FROM sqlite_master WHERE type = 'table' AND "
        "name NOT LIKE 'sqlite%') = 2",
        -1, &query, NULL);
    bool matches = query && sqlite3_step(query) == SQLITE_ROW && sqlite3_column_int(query, 0);
    sqlite3_finalize(query);
    sqlite3_close(handle);
    return matches;
}

status_t identify(int fd, const char *path, file_kind_t *kind, uint32_t *version, err_t *err) {
    static const char MAGIC[] = "SQLite format 3";
    uint8_t header[HEADER_BYTES];
    ssize_t size = pread(fd, header, sizeof header, 0);
    if (size < 0) {
        return err_set(err, OPTFLEET_SYSTEM, "cannot read the log %s: %s", path, strerror(errno));
    }
    *version = 0;
    *kind = size == 0 ? KIND_EMPTY : KIND_FOREIGN;
    if (size < HEADER_BYTES || memcmp(header, MAGIC, sizeof MAGIC) != 0) {
        return OPTFLEET_OK;
    }
    uint32_t application = read_big_endian(header + HEADER_APPLICATION_AT);
    *version = read_big_endian(header + HEADER_VERSION_AT);
    if (application == SCHEMA_APPLICATION_ID) {
        *kind = KIND_LOG;
    } else if (application == 0 && *version == 0 && is_compilergym(path)) {
        *kind = KIND_COMPILERGYM;
    }
    return OPTFLEET_OK;
}

status_t identify_check_version(const char *path, uint32_t version, uint32_t known, err_t *err) {
    if (version > known) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "the log %s has schema version %" PRIu32 ", and this optfleet knows up to "
                       "%" PRIu32 "; upgrade optfleet, or name another file",
                       path, version, known);
    }
    return OPTFLEET_OK;
}
