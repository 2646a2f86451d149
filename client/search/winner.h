// Picks what a search hands over: the cheapest candidate that can be trusted.
//
// A search favours any pass that wrongly deletes code. So a program that can be run must give the
// output of its unoptimised build, and one that cannot must have met only sound passes.
#ifndef CLIENT_SEARCH_WINNER_H
#define CLIENT_SEARCH_WINNER_H

#include "client/env/env.h"
#include "client/search/climb.h"

// How `not_run` begins for a program that has no right output to compare with.
#define WINNER_NO_REFERENCE "the unoptimised build "

// `root` is an environment at the program's start, whose reward's cost is the objective. With
// `unsafe`, a winner that cannot be run may have met any pass.
//
// Fills in the progress's `best`, `output_checked`, `rejected` and `not_run`. An interrupt ends the
// checks, and is no error.
status_t winner_choose(climb_t *climb, const optfleet_env_t *root, bool unsafe,
                       optfleet_progress_t *progress, optfleet_env_t **winner, err_t *err);

#endif
