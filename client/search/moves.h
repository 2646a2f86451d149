// The actions that a search draws from: the standard ones, at their usual indices, and then some
// pipelines. Each has a prior: how often it has been part of a winner, roughly.
#ifndef CLIENT_SEARCH_MOVES_H
#define CLIENT_SEARCH_MOVES_H

#include "common/base/text.h"
#include "common/env/catalog.h"

enum { MOVE_EXTRAS = 26, MOVE_COUNT = CATALOG_SIZE + MOVE_EXTRAS };

const char *move_name(size_t index);

// From 0 to 1, and never 0.
double move_prior(size_t index);

// Whether it can change what a program does.
bool move_is_unsafe(size_t index);

// False for a move, or a word of the sequences below, that needs a later LLVM than `llvm_major`.
bool move_exists(slice_t name, unsigned llvm_major);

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
