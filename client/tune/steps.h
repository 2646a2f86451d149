// The tuner's stage that tries passes on single functions.
#ifndef CLIENT_TUNE_STEPS_H
#define CLIENT_TUNE_STEPS_H

#include "client/tune/state.h"

// Makes a batch, if a function has steps left to try.
void steps_plan(tuner_t *tuner);

// Gives each function its best step, and returns what that saves.
double steps_learn(tuner_t *tuner);

#endif
