// The decisions for one unit, which the manual calls its recipe: as text, and as actions.
#ifndef CLIENT_TUNE_TUNING_H
#define CLIENT_TUNE_TUNING_H

#include "client/tune/choices.h"
#include "common/base/table.h"
#include "common/env/risk.h"
#include "common/os/process.h"

enum { TUNING_MOST_STEPS = 24, TUNING_ACTION_BYTES = 24000 };

typedef struct {
    char *function;
    uint8_t steps[TUNING_MOST_STEPS]; // in FUNCTION_CHOICES
    size_t count;
} function_steps_t;

// All zeroes is the first base alone.
typedef struct {
    size_t base;      // in BASE_CHOICES
    uint32_t codegen; // a bit for each of CODEGEN_CHOICES
    bool merge;       // equal functions are joined in the end
    bool similar;     // so are those that differ only in constants
    argv_t inlined;   // call sites, in the order of the observation CallSites
    argv_t kept;
    function_steps_t *functions;
    size_t function_count;
    size_t function_capacity;
} tuning_t;

void tuning_release(tuning_t *tuning);

// Adds a function that has no steps yet. The result is valid until the next call.
function_steps_t *tuning_add_function(tuning_t *tuning, slice_t name);

// Appends indented lines, which tuning_read() reads into an empty tuning.
void tuning_write(const tuning_t *tuning, buffer_t *text);
status_t tuning_read(slice_t text, tuning_t *tuning, err_t *err);

// That of its riskiest choice.
risk_t tuning_risk(const tuning_t *tuning);

// The actions, in three parts that follow each other: the prologue, inlining and base; each
// function's steps; and the tidying up.
void tuning_add_base(const tuning_t *tuning, argv_t *actions);
void tuning_add_steps(const tuning_t *tuning, argv_t *actions);
void tuning_add_ending(const tuning_t *tuning, argv_t *actions);

// Adds clang's flags for a tuning's `codegen`.
void tuning_add_flags(uint32_t codegen, argv_t *flags);

#endif
