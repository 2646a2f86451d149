// How cBench's programs are run. Their inputs are a dataset of their own, which most users of the
// programs never need.
#ifndef CLIENT_DATASET_CBENCH_H
#define CLIENT_DATASET_CBENCH_H

#include "client/program/plan.h"

#define CBENCH_DATASET "cbench-v1"
#define CBENCH_DATA "cbench-v1-runtime-data"

// Gives the plan a manifest if the program can be run and its inputs are installed. `member` may
// end in "?dataset=K", which picks an input and installs them. `folder` is the programs'.
status_t cbench_plan(const char *member, const char *folder, plan_t *plan, err_t *err);

// Whether a program of this name would be runnable with the inputs.
bool cbench_lacks_data(const char *name);

#endif
