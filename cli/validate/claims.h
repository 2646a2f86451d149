// What there is to validate: sequences on programs, each perhaps with the result that it should
// give.
#ifndef CLI_VALIDATE_CLAIMS_H
#define CLI_VALIDATE_CLAIMS_H

#include "common/os/process.h"

typedef struct {
    char *benchmark;
    argv_t inputs; // that are linked to make it
    argv_t cflags; // that a search was given
    argv_t actions;
    bool unrunnable;  // a search found that the program has no right output to compare with
    double reward;    // NaN: none is claimed
    char *state_id;   // null: none is claimed
    char *program_id; // of a search's result; empty if it has none
} claim_t;

// All zeroes is an empty list.
typedef struct {
    claim_t *at;
    size_t count;
    size_t capacity;
} claims_t;

// `actions` are separated by blanks, and may be within CompilerGym's "opt ... input.bc -o
// output.bc".
claim_t *claims_add(claims_t *claims, const char *benchmark, const char *actions);

// Whether an operand names a file of results, and not a program.
bool claims_is_file(const char *operand);

// Reads CompilerGym's results CSV, or the JSON Lines of `search`. "-" is standard input.
status_t claims_read(claims_t *claims, const char *path, err_t *err);

void claims_release(claims_t *claims);

#endif
