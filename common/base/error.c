#include "common/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

const char *const STATUS_NAMES[] = {
    "ok",          "bad_argument", "bad_action", "bad_program", "not_found",
    "unavailable", "refused",      "overloaded", "interrupted", "system",
    "failed",      "bad_message",  NULL,
};

const char *const OUTCOME_NAMES[] = {
    "PASS", "OPT_FAILED", "COMPILE_FAILED", "EXEC_FAILED", "EVAL_FAILED", NULL,
};

void err_format(err_t *err, status_t status, const char *format, ...) {
    if (!err) {
        return;
    }
    err_t made = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(made.message, sizeof made.message, format, arguments);
    va_end(arguments);
    text_make_line(made.message);
    *err = made;
}

void invariant_broken(const char *condition, const char *file, int line) {
    (void)fprintf(stderr, "optfleet: internal error at %s:%d: %s\n", file, line, condition);
    abort();
}
