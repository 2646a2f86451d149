// Command-line flags, described by one table that drives both parsing and --help.
#ifndef COMMON_OS_FLAGS_H
#define COMMON_OS_FLAGS_H

#include "common/os/process.h"

#include <stdint.h>

enum { EXIT_MISUSE = 2 };

typedef enum {
    FLAG_SWITCH,   // bool
    FLAG_TEXT,     // const char *
    FLAG_NUMBER,   // uint64_t, from `least` to `most`
    FLAG_DURATION, // uint64_t milliseconds, from "1.5", "200ms", "10s", "5m" or "2h"
    FLAG_WORDS,    // argv_t, with a word per use: the value, after `prefix`
} flag_kind_t;

typedef struct {
    const char *name; // without dashes; null if the flag has only a letter
    char letter;
    flag_kind_t kind;
    void *target;
    const char *value_name;
    const char *help; // null hides the flag
    uint64_t least;
    uint64_t most; // 0: no bound
    const char *prefix;
} flag_t;

typedef struct {
    const char *command;  // "optfleet eval"
    const char *operands; // as the usage line shows them; null if the command takes none
    const char *about;
    const char *examples;
    const flag_t *groups[4]; // each ended by a flag without a target
} usage_t;

// Fills the flags' targets and `operands`. Returns false if the program should now exit with
// `*exit_status`, after it has printed the help or one line about the misuse.
bool flags_parse(const usage_t *usage, int argc, char **argv, argv_t *operands, int *exit_status);

// Prints one line about a misuse that parsing cannot see. Returns EXIT_MISUSE.
int flags_misuse(const usage_t *usage, const char *format, ...) PRINTF_LIKE(2);

#endif
