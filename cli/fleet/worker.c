#include "cli/fleet/worker.h"

#include "cli/commands.h"
#include "common/os/diag.h"

#include <errno.h>
#include <unistd.h>

status_t worker_locate(argv_t *argv, err_t *err) {
    char *folder = process_own_folder();
    argv_add(argv, "%s/optfleet-worker", folder);
    free(folder);
    if (access(argv->words[0], X_OK) != 0) {
        return err_set(err, OPTFLEET_NOT_FOUND,
                       "there is no %s, so this host cannot run workers; install optfleet with "
                       "LLVM, or connect to a fleet elsewhere",
                       argv->words[0]);
    }
    return OPTFLEET_OK;
}

int worker_command(int argc, char **argv) {
    SCOPED_ARGV words = {0};
    err_t err;
    if (worker_locate(&words, &err) == OPTFLEET_OK) {
        for (int i = 1; i < argc; i++) {
            argv_add(&words, "%s", argv[i]);
        }
        execv(words.words[0], words.words);
        err_format(&err, OPTFLEET_SYSTEM, "cannot run %s: %s", words.words[0], strerror(errno));
    }
    diag("worker", "%s", err.message);
    return EXIT_FAILURE;
}
