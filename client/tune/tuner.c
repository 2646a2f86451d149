#include "client/tune/tuner.h"

#include "client/tune/inlining.h"
#include "client/tune/steps.h"

#include <math.h>

enum {
    // The options are the other bases, two kinds of merging, and the code generator's.
    OPTION_MERGE = BASE_COUNT,
    OPTION_SIMILAR,
    OPTION_CODEGEN,
    OPTION_COUNT = OPTION_CODEGEN + CODEGEN_CHOICE_COUNT,
    CHANGES_PER_CHECK = 4,
    MOST_STALE = 3,
    MOST_IDLE_ROUNDS = 4,
};

// Of the budget that is left when the stage begins.
static const double INLINING_SHARE = 0.4;

// A batch that saves less than this share of the module is stale.
static const double SLIGHT = 0.0003;

static bool may_choose(const tuner_options_t *options, const codegen_choice_t *choice) {
    return options->codegen && (!choice->machine || choice->machine == options->machine) &&
           (!choice->unproven || options->most_risk > RISK_NONE);
}

static uint32_t usual_codegen(const tuner_options_t *options) {
    uint32_t codegen = 0;
    for (size_t i = 0; i < CODEGEN_CHOICE_COUNT; i++) {
        codegen |= (uint32_t)(CODEGEN_CHOICES[i].usual && may_choose(options, &CODEGEN_CHOICES[i]))
                   << i;
    }
    return codegen;
}

tuner_t *tuner_new(tuner_options_t options, tuning_t *start) {
    tuner_t *tuner = memory_new(1, sizeof *tuner);
    *tuner = (tuner_t){
        options,          {options.seed},        .tuning = *start,
        .cost = INFINITY, .best_cost = INFINITY, .by_name = table_new(TABLE_UNLIMITED, NULL)};
    *start = (tuning_t){0};
    for (size_t i = 0; i < tuner->tuning.function_count; i++) {
        tuner_function(tuner, slice_of(tuner->tuning.functions[i].function))->steps = i + 1;
    }
    for (size_t i = 0; i < FUNCTION_CHOICE_COUNT; i++) {
        bool allowed = risk_of(slice_of(FUNCTION_CHOICES[i].passes), NULL) <= options.most_risk &&
                       !(options.steps_only && i < ATTRIBUTE_CHOICE_COUNT);
        tuner->allowed |= (uint64_t)allowed << i;
    }
    tuner->rounds = tuner->tuning.function_count > 0;
    if (!tuner->rounds && !tuner->tuning.codegen) {
        tuner->tuning.codegen = usual_codegen(&options);
    }
    tuner->stage = options.steps_only || tuner->rounds ? STAGE_STEPS : STAGE_OPTIONS;
    tuner->unchecked = !options.steps_only;
    return tuner;
}

static void clear_batch(tuner_t *tuner) {
    for (size_t i = 0; i < tuner->count; i++) {
        argv_release(&tuner->candidates[i].actions);
        tuner->reported[i] = false;
    }
    tuner->count = 0;
}

void tuner_destroy(tuner_t **tuner) {
    if (*tuner) {
        clear_batch(*tuner);
        tuning_release(&(*tuner)->tuning);
        table_destroy(&(*tuner)->by_name);
        arena_release(&(*tuner)->arena);
        buffer_release(&(*tuner)->best);
        free((void *)(*tuner)->functions);
        free(*tuner);
        *tuner = NULL;
    }
}

const candidate_t *tuner_candidate(const tuner_t *tuner, size_t index) {
    return &tuner->candidates[index];
}

bool tuner_next_row(slice_t table, size_t *at, slice_t *name, uint64_t *size) {
    const char *end = *at < table.size ? memchr(table.data + *at, '\n', table.size - *at) : NULL;
    *at = end ? (size_t)(end - table.data) + 1 : table.size;
    const char *tab = *at < table.size ? memchr(table.data + *at, '\t', table.size - *at) : NULL;
    if (!tab || table.data[table.size - 1] != '\n') {
        return false;
    }
    *name = (slice_t){table.data + *at, (size_t)(tab - table.data) - *at};
    *size = strspn(tab + 1, "0123456789") ? strtoull(tab + 1, NULL, 10) : 0;
    return true;
}

double tuner_cost(table_t *copies, slice_t table, uint64_t total) {
    double cost = (double)total;
    slice_t name;
    uint64_t size = 0;
    for (size_t at = 0; copies && tuner_next_row(table, &at, &name, &size);) {
        const size_t *count = table_get(copies, name);
        cost -= count ? (double)size * (1 - 1 / (double)*count) : 0;
    }
    return cost;
}

void tuner_report(tuner_t *tuner, size_t index, slice_t table, uint64_t total) {
    tuner->reported[index] = true;
    measure_kind_t kind = tuner->candidates[index].kind;
    if (kind == MEASURE_ADVICE) {
        inlining_read(tuner, table);
    } else if (kind == MEASURE_WHOLE) {
        tuner->measured = tuner_cost(tuner->options.copies, table, total);
    }
    slice_t name;
    uint64_t size = 0;
    for (size_t at = 0; kind == MEASURE_FUNCTIONS && tuner_next_row(table, &at, &name, &size);) {
        unit_function_t *function = tuner_function(tuner, name);
        function->sizes[index] = (double)size * function->weight;
    }
}

const char *tuner_best(const tuner_t *tuner, double *cost) {
    *cost = tuner->best_cost;
    return tuner->best.data;
}

double tuner_gain(const tuner_t *tuner) {
    return tuner->gain;
}

// Changes the option, or changes it back. Returns false if it is not one to try.
static bool toggle(tuner_t *tuner, size_t option, bool back) {
    tuning_t *tuning = &tuner->tuning;
    if (option < BASE_COUNT) {
        // Later on, all other decisions are made to fit the base.
        if (!back && (tuner->rounds > 0 || option == tuning->base)) {
            return false;
        }
        size_t present = tuning->base;
        tuning->base = back ? tuner->earlier_base : option;
        tuner->earlier_base = present;
        return true;
    }
    if (option == OPTION_MERGE) {
        tuning->merge ^= !tuning->similar;
        return !tuning->similar;
    }
    if (option == OPTION_SIMILAR) {
        // A search in a fleet has this among its moves.
        bool fits = tuner->options.codegen && tuner->options.most_risk > RISK_NONE;
        tuning->similar ^= fits;
        return fits;
    }
    bool fits = may_choose(&tuner->options, &CODEGEN_CHOICES[option - OPTION_CODEGEN]);
    tuning->codegen ^= (uint32_t)fits << (option - OPTION_CODEGEN);
    return fits;
}

// A flag that does nothing is better left out.
static bool option_helps(const tuner_t *tuner, double cost) {
    bool took_flag_out = tuner->option >= OPTION_CODEGEN &&
                         !(tuner->tuning.codegen >> (tuner->option - OPTION_CODEGEN) & 1);
    return cost < tuner->cost || (cost == tuner->cost && took_flag_out);
}

static void learn_whole(tuner_t *tuner) {
    double cost = tuner->reported[0] ? tuner->measured : INFINITY;
    if (tuner->batch == BATCH_OPTION && !option_helps(tuner, cost)) {
        toggle(tuner, tuner->option++, true);
        return;
    }
    if (tuner->batch == BATCH_OPTION) {
        tuner->gain += isfinite(tuner->cost) ? tuner->cost - cost : 0;
        tuner->has_sizes = false;
        tuner->option++;
    }
    tuner->cost = cost;
    tuner->unchecked = 0;
    if (cost <= tuner->best_cost && isfinite(cost)) {
        tuner->best_cost = cost;
        buffer_release(&tuner->best);
        tuning_write(&tuner->tuning, &tuner->best);
    }
}

// What the only candidate saves.
static double saving(const tuner_t *tuner) {
    double saved = 0;
    for (size_t i = 0; i < tuner->function_count; i++) {
        saved += tuner->functions[i]->size - tuner->functions[i]->sizes[0];
    }
    return tuner->reported[0] ? saved : 0;
}

static void adopt_sizes(tuner_t *tuner) {
    for (size_t i = 0; i < tuner->function_count; i++) {
        unit_function_t *function = tuner->functions[i];
        function->tried = function->size == function->sizes[0] ? function->tried : 0;
        function->size = function->sizes[0];
    }
    tuner->has_sizes = true;
}

static void note_gain(tuner_t *tuner, double gain) {
    double total = 0;
    for (size_t i = 0; i < tuner->function_count; i++) {
        total += tuner->functions[i]->size;
    }
    tuner->gain += gain;
    tuner->unchecked += gain > 0;
    tuner->stale = gain > SLIGHT * total ? 0 : tuner->stale + 1;
}

// Returns true if flips were made, which are yet to be confirmed.
static bool learn(tuner_t *tuner) {
    if (tuner->batch == BATCH_CHECK || tuner->batch == BATCH_OPTION) {
        learn_whole(tuner);
    } else if (tuner->batch == BATCH_SIZES) {
        adopt_sizes(tuner);
    } else if (tuner->batch == BATCH_STEPS) {
        note_gain(tuner, steps_learn(tuner));
    } else if (tuner->batch == BATCH_FLIPS && inlining_learn(tuner)) {
        return true;
    } else if (tuner->batch == BATCH_FLIPS || tuner->batch == BATCH_CONFIRM) {
        double saved = tuner->batch == BATCH_CONFIRM ? fmax(saving(tuner), 0) : 0;
        (saved > 0 ? adopt_sizes : inlining_undo)(tuner);
        note_gain(tuner, saved);
    }
    return false;
}

static batch_kind_t plan_one(tuner_t *tuner, batch_kind_t batch) {
    bool whole = batch == BATCH_CHECK || batch == BATCH_OPTION;
    candidate_t *candidate =
        tuner_add_candidate(tuner, whole                   ? MEASURE_WHOLE
                                   : batch == BATCH_ADVICE ? MEASURE_ADVICE
                                                           : MEASURE_FUNCTIONS);
    if (whole && !tuner->options.steps_only) {
        tuning_add_ending(&tuner->tuning, &candidate->actions);
        candidate->shared += tuner->stage == STAGE_OPTIONS;
    }
    return batch;
}

// BATCH_NONE if the stage is over.
static batch_kind_t plan_stage(tuner_t *tuner, double spent) {
    if (tuner->unchecked >= (tuner->stage == STAGE_OPTIONS ? 1 : CHANGES_PER_CHECK)) {
        return plan_one(tuner, BATCH_CHECK);
    }
    if (tuner->stage == STAGE_OPTIONS) {
        while (tuner->option < OPTION_COUNT && !toggle(tuner, tuner->option, false)) {
            tuner->option++;
        }
        return tuner->option < OPTION_COUNT ? plan_one(tuner, BATCH_OPTION) : BATCH_NONE;
    }
    bool inlining = tuner->stage == STAGE_INLINING;
    if (tuner->stale >= MOST_STALE + tuner->rounds ||
        (inlining && spent > tuner->stage_began + INLINING_SHARE * (1 - tuner->stage_began))) {
        return BATCH_NONE;
    }
    if (inlining && !tuner->has_advice) {
        tuner->has_advice = true;
        return plan_one(tuner, BATCH_ADVICE);
    }
    if (!tuner->has_sizes) {
        return plan_one(tuner, BATCH_SIZES);
    }
    (inlining ? inlining_plan : steps_plan)(tuner);
    return tuner->count == 0 ? BATCH_NONE : inlining ? BATCH_FLIPS : BATCH_STEPS;
}

static void next_stage(tuner_t *tuner, double spent) {
    tuner->stale = tuner->option = 0;
    tuner->stage_began = spent;
    if (tuner->stage != STAGE_STEPS) {
        tuner->stage++;
        return;
    }
    tuner->idle_rounds = tuner->gain > tuner->gain_at_round ? 0 : tuner->idle_rounds + 1;
    tuner->gain_at_round = tuner->gain;
    tuner->rounds++;
    tuner->stage = tuner->options.steps_only ? STAGE_STEPS : STAGE_OPTIONS;
}

size_t tuner_plan(tuner_t *tuner, double spent) {
    bool unconfirmed = learn(tuner);
    clear_batch(tuner);
    tuner->batch = unconfirmed ? plan_one(tuner, BATCH_CONFIRM) : BATCH_NONE;
    while (tuner->batch == BATCH_NONE && spent < 1 && tuner->idle_rounds < MOST_IDLE_ROUNDS) {
        tuner->batch = plan_stage(tuner, spent);
        if (tuner->batch == BATCH_NONE) {
            next_stage(tuner, spent);
        }
    }
    if (tuner->batch == BATCH_NONE && tuner->unchecked > 0) {
        tuner->batch = plan_one(tuner, BATCH_CHECK);
    }
    return tuner->count;
}
