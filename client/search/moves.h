// The actions that a search draws from: the standard ones, at their usual indices, and then a few
// pipelines. Each has a prior: how often it has been part of a winner, roughly.
#ifndef CLIENT_SEARCH_MOVES_H
#define CLIENT_SEARCH_MOVES_H

#include "common/env/catalog.h"

#include <stddef.h>

enum { MOVE_EXTRAS = 7, MOVE_COUNT = CATALOG_SIZE + MOVE_EXTRAS };

const char *move_name(size_t index);

// From 0 to 1, and never 0.
double move_prior(size_t index);

// Sequences, as words between blanks, that are worth trying from the start. The first is the
// baseline. Null past the last.
enum { MOVE_OPENINGS = 6 };
const char *move_opening(size_t index);

// Short sequences that clean up after another pass, which is when most passes pay off.
enum { MOVE_TIDIERS = 6 };
extern const char *const MOVE_TIDYING[MOVE_TIDIERS];

#endif
