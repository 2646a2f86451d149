// Adds one log to another.
#ifndef LOG_MERGE_H
#define LOG_MERGE_H

#include "log/database.h"

// All or nothing. Rows that `into` has already, by client and sequence number, are left out; the
// others get new cursors, in their order. With `only_states`, just CompilerGym's tables are copied.
status_t merge_log(database_t *into, const char *path, bool only_states, err_t *err);

#endif
