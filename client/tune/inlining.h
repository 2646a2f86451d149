// The tuner's stage that overrules the inliner at single call sites.
//
// A flip changes only the functions that its caller ends up in, and may make its callee come or go.
// So flips that touch different functions share one candidate, and are judged apart.
#ifndef CLIENT_TUNE_INLINING_H
#define CLIENT_TUNE_INLINING_H

#include "client/tune/state.h"

// Takes in the table InlineAdvice.
void inlining_read(tuner_t *tuner, slice_t table);

// Makes a batch, if flips are left.
void inlining_plan(tuner_t *tuner);

// Makes the flips that helped, and returns whether there were any.
bool inlining_learn(tuner_t *tuner);

// Takes back the flips of the last batch.
void inlining_undo(tuner_t *tuner);

#endif
