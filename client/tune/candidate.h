// What a tuner is told at its start, and the candidates that it hands out.
#ifndef CLIENT_TUNE_CANDIDATE_H
#define CLIENT_TUNE_CANDIDATE_H

#include "client/tune/tuning.h"

enum { TUNER_BATCH = 6 };

typedef struct tuner tuner_t;

typedef enum {
    MEASURE_WHOLE,     // the module as it would be built: its total, and FunctionSizes
    MEASURE_FUNCTIONS, // FunctionSizes, with each function lowered on its own
    MEASURE_ADVICE,    // InlineAdvice
} measure_kind_t;

typedef struct {
    measure_kind_t kind;
    argv_t actions; // from the start
    size_t shared;  // how many of those the next candidates are likely to begin with
    uint32_t codegen;
    bool partial; // it leaves out the functions that it does not change
} candidate_t;

// How often each of FUNCTION_CHOICES has been tried, and has helped.
typedef struct {
    double tries[FUNCTION_CHOICE_COUNT], wins[FUNCTION_CHOICE_COUNT];
} step_record_t;

typedef struct {
    uint64_t seed;
    risk_t most_risk;
    size_t most_steps; // for each function
    bool codegen;      // candidates may choose options of the code generator
    unsigned machine;  // for those: the object's ELF machine
    bool steps_only;   // only the third stage, on an optimised module, to save instructions
    table_t *copies;   // borrowed, or null: for a weak function, how many units define it (size_t)
    step_record_t *record; // borrowed, or null: shared by the tuners of a project
} tuner_options_t;

#endif
