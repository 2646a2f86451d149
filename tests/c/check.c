#include "tests/c/check.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

int check_run(const test_t *tests, size_t count, const char *filter) {
    size_t passed = 0;
    for (size_t i = 0; i < count; i++) {
        if (strstr(tests[i].name, filter)) {
            printf("%s\n", tests[i].name);
            (void)fflush(stdout);
            tests[i].run();
            passed++;
        }
    }
    printf("%zu passed\n", passed);
    return passed > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

void check_fail(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("%s:%d: FAILED: ", file, line);
    vprintf(format, arguments);
    printf("\n");
    va_end(arguments);
    (void)fflush(stdout);
    _Exit(EXIT_FAILURE); // not exit(): a leak report would bury the failure
}

void check_equal(int64_t actual, int64_t expected, const char *what, const char *file, int line) {
    if (actual != expected) {
        check_fail(file, line, "%s is %" PRId64 ", not %" PRId64, what, actual, expected);
    }
}

void check_contains(const char *text, const char *part, const char *file, int line) {
    if (!text || !strstr(text, part)) {
        check_fail(file, line, "'%s' lacks '%s'", text ? text : "(null)", part);
    }
}
