// The files of a folder and all below it, in the order of their names' bytes.
//
// Names that start with a dot are left out. Links are followed, except one to a folder above it.
#ifndef CLIENT_DATASET_WALK_H
#define CLIENT_DATASET_WALK_H

#include "common/os/process.h"

// Adds "LEAD/NAME" for each file FOLDER/NAME that is followed by `suffix`. Opens no file.
status_t walk_members(const char *folder, const char *suffix, const char *lead,
                      interrupt_t interrupt, argv_t *found, err_t *err);

// Adds the paths of manifests, and of the sources and IR files that no manifest names. Reads the
// start of each file whose suffix does not settle what it is.
status_t walk_programs(const char *folder, interrupt_t interrupt, argv_t *found, err_t *err);

// Sorts, and drops repeats.
void walk_sort(argv_t *names);

#endif
