// The actions that a search draws from: the standard ones, at their usual indices, and then some
// pipelines. Each has a prior: how often it has been part of a winner, roughly.
#ifndef CLIENT_SEARCH_MOVES_H
#define CLIENT_SEARCH_MOVES_H

#include "common/base/memory.h"
#include "common/env/catalog.h"
#include "common/env/risk.h"

enum { MOVE_EXTRAS = 26, MOVE_COUNT = CATALOG_SIZE + MOVE_EXTRAS };

// Which passes a search may use.
typedef struct {
    risk_t most_risk;
    unsigned llvm_major;
} limits_t;

const char *move_name(size_t index);

// From 0 to 1, and never 0.
double move_prior(size_t index);

// A flag or pipeline without the passes that are beyond the limits, in `arena`. Null if none is
// left.
const char *move_restrict(slice_t action, limits_t limits, arena_t *arena);

// Sequences, as words between blanks, that are worth trying from the start. The first is the
// baseline. Null past the last.
enum { MOVE_OPENINGS = 5 };
const char *move_opening(size_t index);

// Sequences that shrink some programs and grow others, so that each is worth one try after an
// opening. Those that should come earlier in a winner come first.
enum { MOVE_TRIALS = 22 };
extern const char *const MOVE_TRYING[MOVE_TRIALS];

// Short sequences that clean up after another pass, which is when most passes pay off.
enum { MOVE_TIDIERS = 6 };
extern const char *const MOVE_TIDYING[MOVE_TIDIERS];

#endif
