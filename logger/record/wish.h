// What --record asks for.
#ifndef LOGGER_RECORD_WISH_H
#define LOGGER_RECORD_WISH_H

#include "common/base/memory.h"
#include "common/env/space.h"

enum { WISH_MOST_SPACES = 32 };

typedef struct {
    query_t query;
    query_name_t name;      // in the log; a view goes by its source's
    query_name_t wire_name; // which leaves a baseline out
} wanted_t;

// All zeroes is a lean log.
typedef struct {
    bool compilergym;
    wanted_t spaces[WISH_MOST_SPACES];
    size_t count;
} wish_t;

// Adds names that have commas between them.
status_t wish_add(wish_t *wish, const char *names, err_t *err);

// The same names again, as a new string.
char *wish_describe(const wish_t *wish);

static inline bool wish_is_lean(const wish_t *wish) {
    return !wish->compilergym && wish->count == 0;
}

#endif
