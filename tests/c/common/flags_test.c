#include "common/os/flags.h"
#include "tests/c/check.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
    bool go_on;
    int exit_status;
    char printed[1024];
    bool quiet;
    const char *out;
    uint64_t jobs;
    uint64_t budget_ms;
    uint64_t hidden;
    argv_t includes;
    argv_t operands;
} parsed_t;

#define PARSE(...) parse((char *[]){"try", __VA_ARGS__, NULL})

static void parse_quietly(const usage_t *usage, char **argv, parsed_t *parsed) {
    int argc = 0;
    while (argv[argc]) {
        argc++;
    }
    int capture = memfd_create("printed", 0);
    int output = dup(STDOUT_FILENO);
    int errors = dup(STDERR_FILENO);
    CHECK(capture >= 0 && output >= 0 && errors >= 0);
    dup2(capture, STDOUT_FILENO);
    dup2(capture, STDERR_FILENO);
    parsed->go_on = flags_parse(usage, argc, argv, &parsed->operands, &parsed->exit_status);
    (void)fflush(stdout);
    dup2(output, STDOUT_FILENO);
    dup2(errors, STDERR_FILENO);
    CHECK(pread(capture, parsed->printed, sizeof parsed->printed - 1, 0) >= 0);
    close(capture);
    close(output);
    close(errors);
}

static parsed_t parse(char **argv) {
    parsed_t parsed = {0};
    const flag_t flags[] = {
        {"quiet", 0, FLAG_SWITCH, &parsed.quiet, .help = "say less"},
        {"out", 'o', FLAG_TEXT, &parsed.out, "FILE", .help = "where to write"},
        {"jobs", 'j', FLAG_NUMBER, &parsed.jobs, "N", "processes", .least = 1, .most = 8},
        {"budget", 0, FLAG_DURATION, &parsed.budget_ms, "TIME", .help = "how long"},
        {NULL, 'I', FLAG_WORDS, &parsed.includes, "DIR", "headers", .prefix = "-I"},
        {"hidden", 0, FLAG_NUMBER, .target = &parsed.hidden},
        {0},
    };
    parse_quietly(&(usage_t){"try", "FILE...", "Tries.", .groups = {flags}}, argv, &parsed);
    return parsed;
}

static void check_misuse(parsed_t parsed, const char *part) {
    CHECK(!parsed.go_on && parsed.exit_status == EXIT_MISUSE);
    CHECK_CONTAINS(parsed.printed, part);
    CHECK(strchr(parsed.printed, '\n') == parsed.printed + strlen(parsed.printed) - 1);
}

static void a_value_may_be_joined_or_apart(void) {
    CHECK_EQUAL(PARSE("--jobs", "8").jobs, 8);
    CHECK_EQUAL(PARSE("--jobs=1").jobs, 1);
    CHECK_EQUAL(PARSE("-j", "3").jobs, 3);
    CHECK_EQUAL(PARSE("-j4").jobs, 4);
    CHECK(strcmp(PARSE("--out", "-gvn").out, "-gvn") == 0);
    CHECK(PARSE("--quiet").quiet);
}

static void operands_and_repeated_flags_keep_their_order(void) {
    parsed_t parsed = PARSE("a", "-Ix", "-", "-I", "y", "--", "--quiet");
    CHECK(parsed.go_on && !parsed.quiet && parsed.operands.count == 3 &&
          parsed.includes.count == 2);
    CHECK(strcmp(parsed.operands.words[2], "--quiet") == 0);
    CHECK(strcmp(parsed.includes.words[1], "-Iy") == 0);
    argv_release(&parsed.operands);
    argv_release(&parsed.includes);
}

static void a_time_is_in_seconds_unless_it_has_a_unit(void) {
    CHECK_EQUAL(PARSE("--budget=1.5").budget_ms, 1500);
    CHECK_EQUAL(PARSE("--budget=200ms").budget_ms, 200);
    CHECK_EQUAL(PARSE("--budget=5m").budget_ms, 300000);
    CHECK_EQUAL(PARSE("--budget=2h").budget_ms, 7200000);
}

static void misuse_gets_one_line(void) {
    char *numbers[] = {"0", "9", "-1", "2x", "", " 2", "1\n2", "99999999999999999999999"};
    char *times[] = {"0", "-1s", "nan", "inf", "1d", "s", ""};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        check_misuse(PARSE("--jobs", numbers[i]), "from 1 to 8");
    }
    for (size_t i = 0; i < COUNT_OF(times); i++) {
        check_misuse(PARSE("--budget", times[i]), "takes a time");
    }
    check_misuse(PARSE("--job"), "unknown option '--job'");
    check_misuse(PARSE("--jobs"), "needs a value");
    check_misuse(PARSE("--quiet=yes"), "takes no value");
}

static void help_lists_all_but_hidden_flags(void) {
    parsed_t parsed = PARSE("--help");
    CHECK(!parsed.go_on && parsed.exit_status == EXIT_SUCCESS);
    CHECK_CONTAINS(parsed.printed, "-j, --jobs N");
    CHECK(!strstr(parsed.printed, "hidden"));
}

TEST_MAIN(TEST(a_value_may_be_joined_or_apart), TEST(operands_and_repeated_flags_keep_their_order),
          TEST(a_time_is_in_seconds_unless_it_has_a_unit), TEST(misuse_gets_one_line),
          TEST(help_lists_all_but_hidden_flags))
