// A folder that shows a failure with opt, llc, clang and a shell, and nothing of optfleet.
#ifndef CLI_VALIDATE_REPRODUCER_H
#define CLI_VALIDATE_REPRODUCER_H

#include "cli/validate/replay.h"

// Writes input.ll, reproduce.sh and the manifest's inputs.
status_t reproducer_write(const char *folder, replay_t replay, const argv_t *actions,
                          const finding_t *finding, err_t *err);

// Whether the folder has no file that this, or the script, would replace or remove.
bool reproducer_fits(const char *folder);

#endif
