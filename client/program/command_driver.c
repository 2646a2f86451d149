#include "client/program/command_driver.h"

#include "client/program/command_words.h"
#include "client/program/plan.h"
#include "client/util/path.h"
#include "common/os/file.h"

#include <sys/utsname.h>

static bool is_among(slice_t name, const char *const *names) {
    while (*names && !slice_is(name, *names)) {
        names++;
    }
    return *names != NULL;
}

// Where "gcc" or the like is in a name of the form [TARGET-]gcc[-VERSION], or null.
static const char *find_compiler(const char *name) {
    static const char *const NAMES[] = {"gcc", "g++", "cc", "c++", "clang", "clang++", NULL};
    for (const char *at = name;; at++) {
        if (is_among((slice_t){at, strcspn(at, "-.0123456789")}, NAMES)) {
            return at;
        }
        at = strchr(at, '-');
        if (!at) {
            return NULL;
        }
    }
}

static bool is_variable(const char *word) {
    return word[0] != '-' && word[strcspn(word, "=/")] == '=';
}

// Whatever comes before a well-known compiler launches it. Any other compiler is the first word
// that is no well-known launcher.
static size_t find_driver(const argv_t *words) {
    static const char *const LAUNCHERS[] = {"ccache",     "sccache", "distcc", "icecc",
                                            "buildcache", "env",     NULL};
    size_t first = 0;
    while (first + 1 < words->count &&
           (is_variable(words->words[first]) ||
            is_among(slice_of(path_last(words->words[first])), LAUNCHERS))) {
        first++;
    }
    for (size_t i = first; i < words->count; i++) {
        const char *word = words->words[i];
        if (plan_knows_suffix(word, &(const char *){NULL}) || path_after(word, "-o") ||
            path_after(word, "-I") || path_after(word, "-x")) {
            break;
        }
        if (word[0] != '-' && !is_variable(word) && find_compiler(path_last(word))) {
            return i;
        }
    }
    return first;
}

// A cross compiler finds its C library beside itself, where clang would not look.
static void add_library(const clang_t *clang, const char *driver, const char *target,
                        argv_t *arguments) {
    SCOPED_TEXT path =
        strchr(driver, '/') ? path_join(clang->folder, driver) : process_find_in_path(driver);
    char *real = path ? realpath(path, NULL) : NULL;
    SCOPED_TEXT bin = real ? file_folder_of(real) : NULL;
    const char *const PLACES[][2] = {{".", "sysroot"}, {target, "libc"}, {target, "sysroot"}};
    for (size_t i = 0; bin && i < COUNT_OF(PLACES); i++) {
        SCOPED_TEXT root = text_format("%s/../%s/%s", bin, PLACES[i][0], PLACES[i][1]);
        if (path_is_folder(root)) {
            argv_add(arguments, "--sysroot=%s", root);
        }
    }
    if (bin && !strstr(target, "linux")) {
        argv_add(arguments, "-idirafter%s/../%s/include", bin, target);
        argv_add(arguments, "-idirafter%s/../lib/%s/include", bin, target);
    }
    free(real);
}

// Distributions name their own compiler so too, each with another vendor.
static bool is_host(const char *target) {
    struct utsname host;
    return uname(&host) == 0 && slice_is((slice_t){target, strcspn(target, "-")}, host.machine) &&
           (text_ends_with(target, "-linux-gnu") || text_ends_with(target, "-linux"));
}

// A prefix of one word may be a target, as in avr-gcc, or not, as in musl-gcc.
static status_t add_target(const clang_t *clang, const char *driver, const char *target,
                           argv_t *arguments, err_t *err) {
    SCOPED_RUN run = {0};
    status_t status = OPTFLEET_OK;
    if (!strchr(target, '-')) {
        SCOPED_ARGV question = {0};
        argv_add(&question, "--target=%s", target);
        argv_add(&question, "-print-target-triple");
        status = clang_run(clang, &question, NULL, NULL, &run, err);
    }
    if (!is_host(target) && !path_after(buffer_slice(&run.output).data, "unknown-") &&
        !path_after(buffer_slice(&run.output).data, "-")) {
        argv_add(arguments, "--target=%s", target);
        add_library(clang, driver, target, arguments);
    }
    return status;
}

// Their folders are searched after those of the command's own flags.
static void add_search_path(const char *variable, argv_t *arguments) {
    static const char *const FLAGS[][2] = {{"CPATH=", "-I"},
                                           {"C_INCLUDE_PATH=", "-Wp,-c-isystem,"},
                                           {"CPLUS_INCLUDE_PATH=", "-Wp,-cxx-isystem,"},
                                           {"LIBRARY_PATH=", "-L"}};
    for (size_t i = 0; i < COUNT_OF(FLAGS); i++) {
        for (const char *at = path_after(variable, FLAGS[i][0]); at && *at; at += *at == ':') {
            size_t size = strcspn(at, ":");
            argv_add(arguments, "%s%.*s%s", FLAGS[i][1], (int)size, at, size ? "" : ".");
            at += size;
        }
    }
}

static status_t check_start(const argv_t *words, size_t driver, err_t *err) {
    const char *name = path_last(words->words[driver]);
    if (strstr(name, "clang-cl") ||
        is_among(slice_of(name), (const char *[]){"cl", "cl.exe", NULL})) {
        return err_set(err, OPTFLEET_BAD_PROGRAM,
                       "%s takes MSVC's flags; give a command for gcc or clang", name);
    }
    for (size_t i = 0; i < driver; i++) {
        if (is_among(slice_of(words->words[i]), (const char *[]){"cd", "-C", NULL}) ||
            path_after(words->words[i], "--chdir")) {
            return err_set(err, OPTFLEET_BAD_PROGRAM,
                           "the command changes its folder; give only the compiler's part, from "
                           "that folder");
        }
    }
    return OPTFLEET_OK;
}

status_t command_arguments(const clang_t *clang, const argv_t *words, argv_t *arguments, bool *cxx,
                           err_t *err) {
    if (words->count == 0) {
        return OPTFLEET_OK;
    }
    size_t driver = find_driver(words);
    TRY(check_start(words, driver, err));
    const char *name = path_last(words->words[driver]);
    const char *compiler = find_compiler(name);
    *cxx = strstr(name, "++") || text_ends_with(name, "cxx") || text_ends_with(name, "CC") ||
           text_ends_with(name, "icpx");
    if (compiler && compiler > name + 1) {
        SCOPED_TEXT target = text_copy((slice_t){name, (size_t)(compiler - 1 - name)});
        status_t status = add_target(clang, words->words[driver], target, arguments, err);
        TRY(status);
    }
    TRY(command_expand(words, driver + 1, clang->folder, arguments, clang->response_files, err));
    for (size_t i = 0; i < driver; i++) {
        add_search_path(words->words[i], arguments);
    }
    return OPTFLEET_OK;
}
