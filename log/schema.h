// The tables of a log, as the steps that build them. docs/reference/log.md describes the result.
//
// A log's user_version is the number of steps applied to it. A released step is never edited: a
// change is a new step, which adds tables, columns or indexes, or replaces a view by a wider one.
// The names States and Observations are kept free for CompilerGym's tables.
#ifndef LOG_SCHEMA_H
#define LOG_SCHEMA_H

#include <sqlite3.h>
#include <stdint.h>

enum {
    SCHEMA_APPLICATION_ID = 0x4f464c54, // "OFLT"
    SCHEMA_UNKNOWN_OUTCOME = -1,        // stands for a name that only a newer client knows
};

typedef struct {
    const char *const *steps; // SQL; steps[n] takes a log from version n to n + 1
    uint32_t version;         // the number of steps
} schema_t;

extern const schema_t SCHEMA_OF_LOG;

// Creates CompilerGym's tables, if need be.
extern const char SCHEMA_COMPILERGYM[];

// These return SQLite's result code.
int schema_read_version(sqlite3 *handle, uint32_t *version);

// Applies the steps after `from_version` in one transaction. On failure the caller reads SQLite's
// message, then rolls back or closes.
int schema_migrate(sqlite3 *handle, const schema_t *schema, uint32_t from_version);

#endif
