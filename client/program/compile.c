#include "client/program/compile.h"

#include "client/program/path.h"

#include <unistd.h>

enum { COMPILE_LIMIT_MS = 600000, OLDEST_CLANG = 10 };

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

static status_t choose_clang(const unit_t *unit, unsigned major, char **clang, err_t *err) {
    const char *chosen = getenv("OPTFLEET_CLANG");
    bool is_chosen = chosen && *chosen;
    *clang = is_chosen ? find_chosen(chosen) : find_clang(major);
    if (*clang) {
        return OPTFLEET_OK;
    }
    if (is_chosen) {
        return err_set(err, OPTFLEET_NOT_FOUND,
                       "cannot compile %s: OPTFLEET_CLANG is '%s', which is no program on this "
                       "host; correct or unset it",
                       unit->path, chosen);
    }
    return err_set(err, OPTFLEET_NOT_FOUND,
                   "compiling %s needs clang on this host; install clang-%u, set "
                   "OPTFLEET_CLANG, or give a .ll or .bc file",
                   unit->path, major);
}

// The caller's own flags, whose paths are relative to the caller wherever clang runs.
static void add_own_flags(argv_t *argv, const unit_t *unit,
                          const optfleet_source_options_t *options) {
    for (size_t i = 0; i < options->cflag_count; i++) {
        const char *folder = path_after(options->cflags[i], "-I");
        char *moved = unit->folder && folder && *folder ? path_absolute(folder) : NULL;
        argv_add(argv, "%s%s", moved ? "-I" : "", moved ? moved : options->cflags[i]);
        free(moved);
    }
}

static void add_arguments(argv_t *argv, const unit_t *unit,
                          const optfleet_source_options_t *options) {
    static const char *const FIXED[] = {
        "-c", "-o", "-", "-w", "-fno-color-diagnostics", "-fno-crash-diagnostics"};
    // -O1 with the passes off gives IR that is unoptimised, yet free of optnone and noinline.
    static const char *const TO_IR[] = {"-emit-llvm",           "-O1",     "-Xclang",
                                        "-disable-llvm-passes", "-Xclang", "-disable-llvm-optzns"};
    for (size_t i = 0; i < COUNT_OF(FIXED); i++) {
        argv_add(argv, "%s", FIXED[i]);
    }
    for (size_t i = 0; i < COUNT_OF(TO_IR) && !unit->to_small_object; i++) {
        argv_add(argv, "%s", TO_IR[i]);
    }
    // Clang would take a leading '-' for an option, and a leading '@' for a file of options.
    const char *lead = unit->path[0] == '/' ? "" : "./";
    if (!unit->data.data) {
        argv_add(argv, "-ffile-prefix-map=%s%.*s=", lead, (int)(path_last(unit->path) - unit->path),
                 unit->path);
    }
    for (size_t i = 0; i < unit->cflag_count; i++) {
        argv_add(argv, "%s", unit->cflags[i]);
    }
    add_own_flags(argv, unit, options);
    if (unit->to_small_object) {
        argv_add(argv, "-Oz");
        argv_add(argv, "-fno-lto");
    }
    argv_add(argv, "-x%s", unit->language);
    argv_add(argv, "%s%s", unit->data.data ? "" : lead, unit->data.data ? "-" : unit->path);
}

// The first line that reports an error, or else the first line.
static slice_t first_error(slice_t text) {
    const char *at = strstr(text.data, "error: ");
    const char *before = at ? memrchr(text.data, '\n', (size_t)(at - text.data)) : NULL;
    const char *line = before ? before + 1 : text.data;
    return (slice_t){line, strcspn(line, "\n")};
}

static status_t judge(const unit_t *unit, const process_run_t *run, err_t *err) {
    if (run->wait_status == 0 && run->output.size > 0) {
        return OPTFLEET_OK;
    }
    char end[64];
    process_describe_end(run->wait_status, end, sizeof end);
    slice_t line = first_error(buffer_slice(&run->errors));
    bool lacks_header = memmem(line.data, line.size, "file not found", strlen("file not found"));
    return err_set(err, OPTFLEET_BAD_PROGRAM, "cannot compile %s: %s%.*s%s", unit->path,
                   line.size ? "" : "clang gave no bitcode, and ",
                   SLICE_ARGS(line.size ? line : slice_of(end)),
                   lacks_header ? "; name its folder with -I" : "");
}

// Takes out the flags that clang has just called unknown. Returns false if there were none.
static bool drop_unknown_flags(argv_t *argv, const process_run_t *run) {
    size_t kept = 0;
    for (size_t i = 0; i < argv->count; i++) {
        char *plain = text_format("unknown argument: '%s'", argv->words[i]);
        char *hinted = text_format("unknown argument '%s'", argv->words[i]);
        const char *errors = buffer_slice(&run->errors).data;
        if (strstr(errors, plain) || strstr(errors, hinted)) {
            free(argv->words[i]);
        } else {
            argv->words[kept++] = argv->words[i];
        }
        free(plain);
        free(hinted);
    }
    bool dropped = kept < argv->count;
    argv->words[argv->count = kept] = NULL;
    return dropped;
}

status_t compile_unit(const unit_t *unit, const optfleet_source_options_t *options,
                      buffer_t *bitcode, err_t *err) {
    unsigned major = options->llvm_major ? options->llvm_major : OPTFLEET_LLVM_MAJOR;
    char *clang = NULL;
    TRY(choose_clang(unit, major, &clang, err));
    argv_t argv = {0};
    argv_add(&argv, "%s", clang);
    free(clang);
    add_arguments(&argv, unit, options);
    process_run_t run = {.input = unit->data,
                         .timeout_ms = COMPILE_LIMIT_MS,
                         .interrupt = {options->interrupt, options->interrupt_context},
                         .folder = unit->folder};
    status_t status = process_run(&argv, &run, err);
    while (status == OPTFLEET_OK && run.wait_status != 0 && unit->foreign &&
           drop_unknown_flags(&argv, &run)) {
        buffer_release(&run.output);
        buffer_release(&run.errors);
        status = process_run(&argv, &run, err);
    }
    if (status == OPTFLEET_OK) {
        status = judge(unit, &run, err);
    }
    *bitcode = run.output;
    buffer_release(&run.errors);
    argv_release(&argv);
    return status;
}
