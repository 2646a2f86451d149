#include "common/os/flags.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

int flags_misuse(const usage_t *usage, const char *format, ...) {
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_line(text);
    (void)fprintf(stderr, "%s: %s; see '%s --help'\n", usage->command, text, usage->command);
    return EXIT_MISUSE;
}

static void print_flag(const flag_t *flag) {
    char letter[8] = "";
    char spelling[64];
    if (flag->letter) {
        text_print(letter, sizeof letter, "-%c%s", flag->letter, flag->name ? ", " : "");
    }
    text_print(spelling, sizeof spelling, "%s%s%s %s", letter, flag->name ? "--" : "",
               flag->name ? flag->name : "", flag->value_name ? flag->value_name : "");
    printf("  %-26s %s\n", spelling, flag->help);
}

static void print_help(const usage_t *usage) {
    printf("usage: %s%s%s [options]\n\n%s\n\noptions:\n", usage->command,
           usage->operands ? " " : "", usage->operands ? usage->operands : "", usage->about);
    for (size_t i = 0; i < COUNT_OF(usage->groups); i++) {
        for (const flag_t *flag = usage->groups[i]; flag && flag->target; flag++) {
            if (flag->help) {
                print_flag(flag);
            }
        }
    }
    print_flag(&(flag_t){.name = "help", .letter = 'h', .help = "show this text"});
    if (usage->examples) {
        printf("\nexamples:\n%s", usage->examples);
    }
}

// Finds the flag that `word` spells, and sets `value` if the word holds one too.
static const flag_t *find_flag(const usage_t *usage, const char *word, const char **value) {
    bool is_long = word[1] == '-';
    slice_t name = {word + 2, is_long ? strcspn(word + 2, "=") : 0};
    const char *rest = name.data + name.size;
    *value = *rest ? rest + is_long : NULL;
    for (size_t i = 0; i < COUNT_OF(usage->groups); i++) {
        for (const flag_t *flag = usage->groups[i]; flag && flag->target; flag++) {
            if (is_long ? flag->name && slice_is(name, flag->name) : flag->letter == word[1]) {
                return flag;
            }
        }
    }
    return NULL;
}

static status_t read_number(const flag_t *flag, const char *value, err_t *err) {
    char *end = NULL;
    errno = 0;
    uint64_t number = strtoull(value, &end, 10);
    uint64_t most = flag->most ? flag->most : UINT64_MAX;
    if (!isdigit((unsigned char)*value) || errno || *end || number < flag->least || number > most) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "--%s takes a whole number from %" PRIu64 " to %" PRIu64 ", not '%s'",
                       flag->name, flag->least, most, value);
    }
    *(uint64_t *)flag->target = number;
    return OPTFLEET_OK;
}

static status_t read_duration(const flag_t *flag, const char *value, err_t *err) {
    static const struct {
        const char *suffix;
        double ms;
    } UNITS[] = {{"", 1e3}, {"ms", 1}, {"s", 1e3}, {"m", 60e3}, {"h", 3600e3}};
    char *end = NULL;
    double number = strtod(value, &end);
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        double ms = number * UNITS[i].ms;
        if (strcmp(end, UNITS[i].suffix) == 0 && ms >= 1 && ms <= 1000 * 3600e3) {
            *(uint64_t *)flag->target = (uint64_t)ms;
            return OPTFLEET_OK;
        }
    }
    return err_set(err, OPTFLEET_BAD_ARGUMENT,
                   "--%s takes a time from 1ms to 1000h, such as 10s or 5m, not '%s'", flag->name,
                   value);
}

static status_t set_flag(const flag_t *flag, const char *value, err_t *err) {
    switch (flag->kind) {
    case FLAG_SWITCH:
        *(bool *)flag->target = true;
        break;
    case FLAG_TEXT:
        *(const char **)flag->target = value;
        break;
    case FLAG_NUMBER:
        return read_number(flag, value, err);
    case FLAG_DURATION:
        return read_duration(flag, value, err);
    case FLAG_WORDS:
        argv_add(flag->target, "%s%s", flag->prefix ? flag->prefix : "", value);
        break;
    }
    return OPTFLEET_OK;
}

// Reads the flag at argv[*at], and moves `at` to its last word.
static status_t read_flag(const usage_t *usage, char **argv, int *at, err_t *err) {
    const char *word = argv[*at];
    const char *value = NULL;
    const flag_t *flag = find_flag(usage, word, &value);
    if (!flag) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "unknown option '%s'", word);
    }
    if (flag->kind == FLAG_SWITCH) {
        return value ? err_set(err, OPTFLEET_BAD_ARGUMENT, "--%s takes no value", flag->name)
                     : set_flag(flag, "", err);
    }
    value = value ? value : argv[++*at];
    return value ? set_flag(flag, value, err)
                 : err_set(err, OPTFLEET_BAD_ARGUMENT, "%s needs a value", word);
}

bool flags_parse(const usage_t *usage, int argc, char **argv, argv_t *operands, int *exit_status) {
    bool only_operands = false;
    for (int at = 1; at < argc; at++) {
        const char *word = argv[at];
        err_t err;
        if (only_operands || word[0] != '-' || word[1] == '\0') {
            if (!usage->operands) {
                *exit_status = flags_misuse(usage, "unexpected argument '%s'", word);
                return false;
            }
            argv_add(operands, "%s", word);
        } else if (strcmp(word, "--") == 0) {
            only_operands = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            print_help(usage);
            *exit_status = EXIT_SUCCESS;
            return false;
        } else if (read_flag(usage, argv, &at, &err) != OPTFLEET_OK) {
            *exit_status = flags_misuse(usage, "%s", err.message);
            return false;
        }
    }
    return true;
}
