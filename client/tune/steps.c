#include "client/tune/steps.h"

_Static_assert(FUNCTION_CHOICE_COUNT <= 64, "a set of choices is one word");

// A function has room for only a few steps, so each must save this share more than the one before.
static const double LEAST_GAIN_PER_STEP = 0.0005;

// Tries after which a choice's record counts as much as its prior.
static const double PRIOR_TRIES = 30;
static const double USUAL_WIN_RATE = 0.05;

static size_t steps_taken(const tuner_t *tuner, const unit_function_t *function) {
    return function->steps ? tuner->tuning.functions[function->steps - 1].count : 0;
}

static double win_rate(const step_record_t *record, size_t choice, double prior) {
    return record ? (record->wins[choice] + PRIOR_TRIES * prior) /
                        (record->tries[choice] + PRIOR_TRIES)
                  : prior;
}

static void note_try(step_record_t *record, size_t choice, bool helped) {
    if (record) {
        record->tries[choice]++;
        record->wins[choice] += helped;
    }
}

static uint8_t draw(tuner_t *tuner, uint64_t open) {
    double total = 0;
    uint8_t drawn = NO_CHOICE;
    for (unsigned i = 0; i < FUNCTION_CHOICE_COUNT; i++) {
        if (open >> i & 1) {
            double prior = USUAL_WIN_RATE * FUNCTION_CHOICES[i].prior;
            double weight = win_rate(&tuner->record, i, win_rate(tuner->options.record, i, prior));
            total += weight * weight;
            drawn = random_unit(&tuner->random) * total <= weight * weight ? (uint8_t)i : drawn;
        }
    }
    return drawn;
}

// Draws a choice for as many functions as one action has room for, and lists them by choice.
static bool assign(tuner_t *tuner, buffer_t names[FUNCTION_CHOICE_COUNT]) {
    size_t bytes = 0;
    size_t first = random_below(&tuner->random, tuner->function_count);
    for (size_t i = 0; i < tuner->function_count; i++) {
        unit_function_t *function = tuner->functions[(first + i) % tuner->function_count];
        uint64_t open = tuner->allowed & ~function->tried;
        uint8_t choice = NO_CHOICE;
        if (function->size > 0 && steps_taken(tuner, function) < tuner->options.most_steps &&
            bytes + function->name.size < TUNING_ACTION_BYTES) {
            choice = draw(tuner, open & function->promising ? open & function->promising : open);
        }
        function->choices[tuner->count] = choice;
        if (choice != NO_CHOICE) {
            function->tried |= (uint64_t)1 << choice;
            bytes += function->name.size + 2;
            buffer_append_text(&names[choice], names[choice].size ? ";" : "");
            buffer_append(&names[choice], function->name.data, function->name.size);
            buffer_append_text(&names[choice], "?");
        }
    }
    return bytes > 0;
}

void steps_plan(tuner_t *tuner) {
    buffer_t names[FUNCTION_CHOICE_COUNT] = {0};
    while (tuner->count < TUNER_BATCH && assign(tuner, names)) {
        SCOPED_BUFFER passes = {0};
        for (size_t i = 0; i < FUNCTION_CHOICE_COUNT; i++) {
            if (names[i].size > 0) {
                buffer_print(&passes, ",only<%s>(%s)", names[i].data, FUNCTION_CHOICES[i].passes);
            }
            buffer_release(&names[i]);
        }
        candidate_t *candidate = tuner_add_candidate(tuner, MEASURE_FUNCTIONS);
        argv_add(&candidate->actions, "drop-unchanged(%s)", passes.data + 1);
        candidate->partial = true;
    }
}

static double take_best(tuner_t *tuner, unit_function_t *function) {
    double bar = function->size * (1 - LEAST_GAIN_PER_STEP * (double)steps_taken(tuner, function));
    size_t best = TUNER_BATCH;
    uint64_t helped = 0;
    for (size_t i = 0; i < tuner->count && function->size > 0; i++) {
        uint8_t choice = function->choices[i];
        if (choice == NO_CHOICE || !tuner->reported[i]) {
            continue;
        }
        bool helps = function->sizes[i] > 0 && function->sizes[i] < bar;
        note_try(&tuner->record, choice, helps);
        note_try(tuner->options.record, choice, helps);
        function->promising &= ~((uint64_t)1 << choice);
        if (helps) {
            helped |= (uint64_t)1 << choice;
            best = best == TUNER_BATCH || function->sizes[i] < function->sizes[best] ? i : best;
        }
    }
    if (best == TUNER_BATCH) {
        return 0;
    }
    if (!function->steps) {
        tuning_add_function(&tuner->tuning, function->name);
        function->steps = tuner->tuning.function_count;
    }
    function_steps_t *steps = &tuner->tuning.functions[function->steps - 1];
    steps->steps[steps->count++] = function->choices[best];
    // What did not help is unlikely to now, so it waits until all else has been tried.
    uint64_t taken = (uint64_t)1 << function->choices[best];
    function->promising |= helped & ~taken;
    function->tried &= ~function->promising;
    function->changed = true;
    double gain = function->size - function->sizes[best];
    function->size = function->sizes[best];
    return gain;
}

double steps_learn(tuner_t *tuner) {
    double gain = 0;
    for (size_t i = 0; i < tuner->function_count; i++) {
        unit_function_t *function = tuner->functions[i];
        gain += take_best(tuner, function);
        if (function->changed && !(tuner->allowed & ~function->tried)) {
            function->tried = 0;
            function->changed = false;
        }
    }
    return gain;
}
