#include "client/program/clang.h"

#include "client/util/path.h"

#include <unistd.h>

enum { RUN_LIMIT_MS = 600000, OLDEST_CLANG = 10 };

static char *find_numbered(unsigned major) {
    char name[32];
    text_print(name, sizeof name, "clang-%u", major);
    return process_find_in_path(name);
}

// Workers read bitcode from their own version and older ones.
static char *find_clang(unsigned major) {
    char *found = find_numbered(major);
    if (!found && major == OPTFLEET_LLVM_MAJOR && access(OPTFLEET_LLVM_CLANG, X_OK) == 0) {
        found = text_copy(slice_of(OPTFLEET_LLVM_CLANG));
    }
    for (unsigned older = major; !found && older-- > OLDEST_CLANG;) {
        found = find_numbered(older);
    }
    return found ? found : process_find_in_path("clang");
}

static char *find_chosen(const char *chosen) {
    if (!strchr(chosen, '/')) {
        return process_find_in_path(chosen);
    }
    return access(chosen, X_OK) == 0 && !path_is_folder(chosen) ? path_absolute(chosen) : NULL;
}

status_t clang_find(const clang_t *clang, char **path, err_t *err) {
    unsigned major = clang->llvm_major ? clang->llvm_major : OPTFLEET_LLVM_MAJOR;
    const char *chosen = getenv("OPTFLEET_CLANG");
    bool is_chosen = chosen && *chosen;
    *path = is_chosen ? find_chosen(chosen) : find_clang(major);
    if (*path) {
        return OPTFLEET_OK;
    }
    if (is_chosen) {
        return err_set(err, OPTFLEET_NOT_FOUND,
                       "cannot compile %s: OPTFLEET_CLANG is '%s', which is no program on this "
                       "host; correct or unset it",
                       clang->subject, chosen);
    }
    return err_set(err, OPTFLEET_NOT_FOUND,
                   "compiling %s needs clang on this host; install clang-%u, set "
                   "OPTFLEET_CLANG, or give a .ll or .bc file",
                   clang->subject, major);
}

static bool quotes(const char *line, const char *lead, slice_t text) {
    SCOPED_TEXT quoted = text_format("%s'%.*s'", lead, SLICE_ARGS(text));
    return strstr(line, quoted) != NULL;
}

// Without one of these, the code would be for another machine, language or layout of data.
static bool is_vital(const char *flag) {
    static const char *const PREFIXES[] = {"--target=",        "-march=",
                                           "-mcpu=",           "-mmcu=",
                                           "-mabi=",           "-mfpu=",
                                           "-mfloat-abi=",     "-mcmodel=",
                                           "-mint8",           "-std=",
                                           "-fsso-struct",     "-fexec-charset=",
                                           "-finput-charset=", "-fwide-exec-charset="};
    bool vital = false;
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++) {
        vital = vital || path_after(flag, PREFIXES[i]);
    }
    return vital;
}

// An error quotes a flag whole, or its name, or its value.
static bool blames(const char *error, const char *flag) {
    if (path_after(flag, "-std=") && strstr(error, "not allowed with 'C")) {
        return quotes(error, "", slice_of(flag)); // gcc ignores the standard of another language
    }
    if (flag[0] != '-' || is_vital(flag) || strstr(error, "' is missing")) {
        return false;
    }
    if (strstr(error, "; did you mean")) {
        return quotes(error, "argument ", slice_of(flag)) ||
               quotes(error, "option ", slice_of(flag));
    }
    const char *equals = flag[1] == 'f' || flag[1] == 'm' ? strchr(flag, '=') : NULL;
    return quotes(error, "", slice_of(flag)) ||
           (equals && (quotes(error, "", (slice_t){flag, (size_t)(equals + 1 - flag)}) ||
                       quotes(error, "", slice_of(equals + 1))));
}

// Errors about flags start with "error:" or "clang: error:", and have no line and column.
static void find_flag_errors(const char *text, argv_t *errors) {
    while (*text) {
        size_t size = strcspn(text, "\n");
        const char *rest = text + strcspn(text, ":\n");
        if (path_after(text, "error: ") || path_after(rest, ": error: ")) {
            argv_add(errors, "%.*s", (int)size, text);
        }
        text += size + (text[size] != '\0');
    }
}

// gcc reads --machine-NAME as -mNAME, and any other --NAME that it does not know as -fNAME.
static void respell(const char *flag, argv_t *flags) {
    const char *machine = path_after(flag, "--machine");
    if (machine && *machine) {
        argv_add(flags, "-m%s", machine + 1);
    } else if (path_after(flag, "--")) {
        argv_add(flags, "-f%s", flag + 2);
    }
}

// Returns false if there were none.
static bool drop_rejected(argv_t *flags, const process_run_t *run) {
    SCOPED_ARGV errors = {0};
    argv_t kept = {0};
    bool dropped = false;
    find_flag_errors(buffer_slice(&run->errors).data, &errors);
    for (size_t i = 0; i < flags->count; i++) {
        const char *lead = flags->words[i];
        bool passed_on = path_after(lead, "-X") && !strchr(lead, '=') && i + 1 < flags->count;
        const char *flag = flags->words[i += passed_on];
        bool rejected = false;
        for (size_t e = 0; e < errors.count; e++) {
            rejected = rejected || blames(errors.words[e], flag);
        }
        if (!rejected && passed_on) {
            argv_add(&kept, "%s", lead);
        }
        if (!rejected) {
            argv_add(&kept, "%s", flag);
        } else if (!passed_on) {
            respell(flag, &kept);
        }
        dropped = dropped || rejected;
    }
    argv_release(flags);
    *flags = kept;
    return dropped;
}

static status_t run_once(const char *path, const argv_t *const parts[3], process_run_t *run,
                         err_t *err) {
    SCOPED_ARGV argv = {0};
    argv_add(&argv, "%s", path);
    argv_add(&argv, "-fno-color-diagnostics");
    for (size_t part = 0; part < 3; part++) {
        for (size_t i = 0; parts[part] && i < parts[part]->count; i++) {
            argv_add(&argv, "%s", parts[part]->words[i]);
        }
    }
    process_run_release(run);
    return process_run(&argv, run, err);
}

status_t clang_run(const clang_t *clang, const argv_t *before, argv_t *foreign, const argv_t *after,
                   process_run_t *run, err_t *err) {
    char *path = NULL;
    TRY(clang_find(clang, &path, err));
    run->timeout_ms = RUN_LIMIT_MS;
    run->interrupt = clang->interrupt;
    run->folder = clang->folder;
    status_t status;
    do {
        status = run_once(path, (const argv_t *[]){before, foreign, after}, run, err);
    } while (status == OPTFLEET_OK && foreign && drop_rejected(foreign, run));
    free(path);
    return status;
}

// The first line that reports an error, or else the first line.
static slice_t first_error(slice_t text) {
    const char *at = strstr(text.data, "error: ");
    const char *before = at ? memrchr(text.data, '\n', (size_t)(at - text.data)) : NULL;
    const char *line = before ? before + 1 : text.data;
    return (slice_t){line, strcspn(line, "\n")};
}

static const char *cure_for(slice_t error) {
    static const char *const CURES[][2] = {
        {"file not found", "; name its folder with -I"},
        {"unknown target triple", "; choose a target that clang has with --target"},
    };
    for (size_t i = 0; i < COUNT_OF(CURES); i++) {
        if (memmem(error.data, error.size, CURES[i][0], strlen(CURES[i][0]))) {
            return CURES[i][1];
        }
    }
    return "";
}

status_t clang_complain(const clang_t *clang, const process_run_t *run, err_t *err) {
    char end[64];
    process_describe_end(run->wait_status, end, sizeof end);
    slice_t line = first_error(buffer_slice(&run->errors));
    return err_set(err, OPTFLEET_BAD_PROGRAM, "cannot compile %s: %s%.*s%s", clang->subject,
                   line.size ? "" : "clang gave no bitcode, and ",
                   SLICE_ARGS(line.size ? line : slice_of(end)), cure_for(line));
}
