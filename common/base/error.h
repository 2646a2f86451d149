// Errors as values: a status code and one line of text.
#ifndef COMMON_BASE_ERROR_H
#define COMMON_BASE_ERROR_H

#include "common/base/text.h"

#include <optfleet/status.h>
#include <stddef.h>

typedef optfleet_status_t status_t;
typedef optfleet_outcome_t outcome_t;
typedef optfleet_error_t err_t;

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

// Checked in release builds too. Nothing that comes from the wire or a user may reach one.
#define INVARIANT(condition)                                                                       \
    ((condition) ? (void)0 : invariant_broken(#condition, __FILE__, __LINE__))

// Returns from the calling function if the call failed.
#define TRY(call)                                                                                  \
    do {                                                                                           \
        status_t try_status = (call);                                                              \
        if (try_status != OPTFLEET_OK) {                                                           \
            return try_status;                                                                     \
        }                                                                                          \
    } while (0)

// Fills `err`, which may be null, and yields `status`. Arguments may point into `err` itself.
#define err_set(err, status, ...) (err_format((err), (status), __VA_ARGS__), (status_t)(status))

// Wire names, indexed by code and ended by a null.
extern const char *const STATUS_NAMES[];
extern const char *const OUTCOME_NAMES[];

void err_format(err_t *err, status_t status, const char *format, ...) PRINTF_LIKE(3);

_Noreturn void invariant_broken(const char *condition, const char *file, int line);

#endif
