// Finding and running the clang on this host.
#ifndef CLIENT_PROGRAM_CLANG_H
#define CLIENT_PROGRAM_CLANG_H

#include "common/os/process.h"

typedef struct {
    const char *subject; // what is being compiled, for messages
    const char *folder;  // to run in; null: the current one
    unsigned llvm_major; // of the workers; 0: that of this build
    interrupt_t interrupt;
    argv_t *response_files; // unless null, gets the path of each @FILE that a command names
} clang_t;

// The path, for the caller to free, of $OPTFLEET_CLANG or else of the newest clang whose bitcode
// the workers can read.
status_t clang_find(const clang_t *clang, char **path, err_t *err);

// Runs clang with the words of `before`, `foreign` and `after`, any of which may be null. Succeeds
// whatever its exit status. `run` brings the input, and the caller releases it.
//
// `foreign` was written for another compiler. Flags in it that clang rejects are taken out of it
// and clang runs again, unless the program would mean something else without them.
status_t clang_run(const clang_t *clang, const argv_t *before, argv_t *foreign, const argv_t *after,
                   process_run_t *run, err_t *err);

// Fails with the first error that clang printed.
status_t clang_complain(const clang_t *clang, const process_run_t *run, err_t *err);

#endif
