// What --record asks for.
#ifndef LOG_RECORD_SPEC_H
#define LOG_RECORD_SPEC_H

#include "common/base/memory.h"
#include "common/env/space.h"

enum { RECORD_SPEC_MOST_SPACES = 32 };

typedef struct {
    query_t query;
    query_name_t name;      // in the log; a view goes by its source's
    query_name_t wire_name; // which leaves a baseline out
} recorded_space_t;

// All zeroes is a lean log.
typedef struct {
    bool compilergym;
    recorded_space_t spaces[RECORD_SPEC_MOST_SPACES];
    size_t count;
} record_spec_t;

// Adds names that have commas between them.
status_t record_spec_add(record_spec_t *spec, const char *names, err_t *err);

// The same names again, as a new string.
char *record_spec_describe(const record_spec_t *spec);

static inline bool record_spec_is_lean(const record_spec_t *spec) {
    return !spec->compilergym && spec->count == 0;
}

#endif
