// The part of a guided search that decides for each function and call site: the tuner of
// client/tune, with its candidates measured by the fleet. It never waits.
#ifndef CLIENT_SEARCH_REFINE_H
#define CLIENT_SEARCH_REFINE_H

#include "client/env/env.h"
#include "client/search/climb.h"
#include "client/tune/tuner.h"

// All zeroes is one that has not begun.
typedef struct {
    tuner_t *tuner;
    bool over;
    bool bytes;            // the objective is a size in bytes, and not the instruction count
    history_t *start;      // what the candidates go on from
    optfleet_env_t *whole; // with the search's reward
    optfleet_env_t *probes[TUNER_BATCH]; // without, since that would lower the module again
    size_t batch;
    size_t taken;
} refine_t;

// `model` is an idle environment of the search. For bytes it starts afresh, and for instructions
// from the best sequence.
status_t refine_begin(refine_t *refine, const optfleet_env_t *model, climb_t *climb,
                      uint64_t step_timeout_ms, err_t *err);

// Whether refine_advance() has anything to do.
bool refine_is_due(const refine_t *refine);

// Takes in one result, or sends a batch, or ends. The climb learns of each whole candidate.
// `spent` is the share of this part's budget that has gone.
status_t refine_advance(refine_t *refine, climb_t *climb, double spent,
                        optfleet_progress_t *progress, err_t *err);

void refine_release(refine_t *refine);

#endif
