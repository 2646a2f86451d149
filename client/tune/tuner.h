// The search for one module's recipe. It reads no clock and runs nothing: it hands out batches of
// candidates, and is told how each one measured.
//
// Functions are nearly independent, so one candidate tries something on each of them, and each
// keeps what suits it. The search goes round three stages: choices for the whole module, inlining,
// and passes on single functions.
#ifndef CLIENT_TUNE_TUNER_H
#define CLIENT_TUNE_TUNER_H

#include "client/tune/candidate.h"

// Takes the recipe to go on from, and leaves it empty.
tuner_t *tuner_new(tuner_options_t options, tuning_t *start);
void tuner_destroy(tuner_t **tuner);

// Learns from the last batch, and makes the next. Returns its size, or 0 if nothing is left to try.
// `spent` is the share of the budget that has gone; from 1 on, it only measures what it has.
size_t tuner_plan(tuner_t *tuner, double spent);

const candidate_t *tuner_candidate(const tuner_t *tuner, size_t index);

// A candidate that is never reported counts as failed. `total` is for MEASURE_WHOLE.
void tuner_report(tuner_t *tuner, size_t index, slice_t table, uint64_t total);

// `total` with each weak function at its share, since the linker keeps one copy.
double tuner_cost(table_t *copies, slice_t table, uint64_t total);

// The text of the cheapest recipe that was measured whole, and its cost. Null if there is none yet.
const char *tuner_best(const tuner_t *tuner, double *cost);

// What the batches so far have saved, by the sum of functions' sizes.
double tuner_gain(const tuner_t *tuner);

// Reads the name and the number at the start of a table's next row. `*at` starts as 0.
bool tuner_next_row(slice_t table, size_t *at, slice_t *name, uint64_t *size);

#endif
