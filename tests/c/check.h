// The whole test framework: a table of functions, and checks that end the program when they fail.
#ifndef TESTS_C_CHECK_H
#define TESTS_C_CHECK_H

#include "common/base/memory.h"

#include <stdint.h>

typedef struct {
    const char *name;
    void (*run)(void);
} test_t;

#define TEST(function) {#function, function}

// Defines main(). With an argument, it runs only the tests whose names contain it.
#define TEST_MAIN(...)                                                                             \
    int main(int argc, char **argv) {                                                              \
        const test_t tests[] = {__VA_ARGS__};                                                      \
        return check_run(tests, COUNT_OF(tests), argc > 1 ? argv[1] : "");                         \
    }

#define CHECK(condition) ((condition) ? (void)0 : check_fail(__FILE__, __LINE__, "%s", #condition))

#define CHECK_EQUAL(actual, expected)                                                              \
    check_equal((int64_t)(actual), (int64_t)(expected), #actual, __FILE__, __LINE__)

#define CHECK_CONTAINS(text, part) check_contains((text), (part), __FILE__, __LINE__)

// For a call that returns a status and fills `err`.
#define CHECK_OK(call, err)                                                                        \
    ((call) == OPTFLEET_OK ? (void)0                                                               \
                           : check_fail(__FILE__, __LINE__, "%s: %s", #call, (err).message))

int check_run(const test_t *tests, size_t count, const char *filter);
_Noreturn void check_fail(const char *file, int line, const char *format, ...) PRINTF_LIKE(3);
void check_equal(int64_t actual, int64_t expected, const char *what, const char *file, int line);
void check_contains(const char *text, const char *part, const char *file, int line);

#endif
