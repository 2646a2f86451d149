// What the tuner's stages share. Only files in this folder include it.
#ifndef CLIENT_TUNE_STATE_H
#define CLIENT_TUNE_STATE_H

#include "client/tune/candidate.h"
#include "common/base/memory.h"
#include "common/base/random.h"

enum { NO_CHOICE = 255 };

// A function, which may have been inlined away.
typedef struct {
    slice_t name;
    double weight;                  // of its bytes in the linked program
    double size;                    // weighted, under the present recipe; 0 if it is gone
    double sizes[TUNER_BATCH];      // the same in each candidate
    size_t steps;                   // its place among the tuning's functions, from 1; or 0
    uint64_t tried;                 // a bit for each of FUNCTION_CHOICES
    bool changed;                   // since `tried` was last emptied
    uint64_t promising;             // those that helped, but less than another
    uint8_t choices[TUNER_BATCH];   // what each candidate tries on it
    struct call_site *first_caller; // of the sites that call it
    uint64_t visited, claimed;      // marks of a walk and of a candidate, from `marks`
} unit_function_t;

typedef struct call_site {
    slice_t name;
    unit_function_t *caller;
    unit_function_t *callee;
    struct call_site *next_caller;
    uint64_t instructions; // of the callee, as are the next two
    uint64_t uses;
    bool discardable;
    uint64_t constants;
    bool advised;  // -Oz inlines it
    char decision; // 'i' to inline, 'k' to keep, or 0 to leave it to the inliner
    char before;   // the decision until the last batch
} call_site_t;

// A change of the decision for one site, or for all that call one function.
typedef struct {
    call_site_t *site;
    bool all;
    bool inlines;
    double priority;
    bool tried;
    size_t candidate; // that has it in this batch, from 1; or 0
    double gain;
} flip_t;

typedef enum {
    BATCH_NONE,
    BATCH_CHECK,  // the recipe as it is, whole
    BATCH_OPTION, // the same with one choice for the module changed
    BATCH_ADVICE,
    BATCH_SIZES, // the functions as they are
    BATCH_FLIPS,
    BATCH_CONFIRM, // the functions after the flips that helped
    BATCH_STEPS,
} batch_kind_t;

struct tuner {
    tuner_options_t options;
    random_t random;
    arena_t arena;
    tuning_t tuning;

    batch_kind_t batch;
    candidate_t candidates[TUNER_BATCH];
    bool reported[TUNER_BATCH];
    size_t count;
    double measured; // the cost of the last whole candidate

    table_t *by_name;
    unit_function_t **functions;
    size_t function_count, function_capacity;
    uint64_t marks;
    call_site_t *sites;
    size_t site_count;
    flip_t *flips; // by falling priority
    size_t flip_count;
    step_record_t record;
    uint64_t allowed; // of FUNCTION_CHOICES

    enum { STAGE_OPTIONS, STAGE_INLINING, STAGE_STEPS } stage;
    size_t option;       // the next to try, or the one under trial
    size_t earlier_base; // while another is under trial
    size_t stale;        // batches of this stage that gained next to nothing
    size_t unchecked;    // changes since `cost` was measured
    bool has_advice, has_sizes;
    double stage_began; // as a share of the budget
    double cost;        // of the recipe, measured whole
    double gain, gain_at_round;
    size_t rounds, idle_rounds;
    buffer_t best;
    double best_cost;
};

// Finds or adds one.
unit_function_t *tuner_function(tuner_t *tuner, slice_t name);

// Adds a candidate with the recipe's actions, but for its ending.
candidate_t *tuner_add_candidate(tuner_t *tuner, measure_kind_t kind);

#endif
