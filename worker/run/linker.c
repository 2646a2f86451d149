#include "worker/run/linker.h"

#include "common/os/process.h"

#include <llvm/Config/llvm-config.h>
#include <unistd.h>

#define QUOTED(text) #text
#define CLANG_OF(major) "clang-" QUOTED(major)

static char *find_program(const char *name) {
    if (!strchr(name, '/')) {
        return process_find_in_path(name);
    }
    char *path = name[0] == '/' ? text_copy(slice_of(name)) : realpath(name, NULL);
    if (path && access(path, X_OK) == 0) {
        return path;
    }
    free(path);
    return NULL;
}

status_t linker_find(char **path, err_t *err) {
    static const char *const NAMES[] = {CLANG_OF(LLVM_VERSION_MAJOR), OPTFLEET_LLVM_BINDIR "/clang",
                                        "clang", "cc"};
    const char *named = getenv("OPTFLEET_LINKER");
    *path = NULL;
    for (size_t i = 0; i < COUNT_OF(NAMES) && !*path; i++) {
        *path = find_program(named && *named ? named : NAMES[i]);
    }
    if (*path) {
        return OPTFLEET_OK;
    }
    char host[64] = "";
    gethostname(host, sizeof host - 1);
    return err_set(err, OPTFLEET_SYSTEM,
                   "the worker on %s has no %.200s to link with; install clang there, or name a C "
                   "compiler in its $OPTFLEET_LINKER",
                   host, named && *named ? named : "clang or cc");
}
