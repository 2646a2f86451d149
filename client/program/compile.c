#include "client/program/compile.h"

#include "common/os/process.h"

#include <unistd.h>

enum { COMPILE_LIMIT_MS = 600000, OLDEST_CLANG = 10 };

static char *find_numbered(unsigned major) {
    char name[32];
    text_print(name, sizeof name, "clang-%u", major);
    return process_find_in_path(name);
}

// Workers read bitcode from their own version and older ones.
static char *find_clang(unsigned major) {
    const char *chosen = getenv("OPTFLEET_CLANG");
    if (chosen && *chosen) {
        return text_copy(slice_of(chosen));
    }
    char *found = find_numbered(major);
    if (!found && major == OPTFLEET_LLVM_MAJOR && access(OPTFLEET_LLVM_CLANG, X_OK) == 0) {
        found = text_copy(slice_of(OPTFLEET_LLVM_CLANG));
    }
    for (unsigned older = major; !found && older-- > OLDEST_CLANG;) {
        found = find_numbered(older);
    }
    return found ? found : process_find_in_path("clang");
}

static void add_arguments(argv_t *argv, const optfleet_input_t *input, const char *language,
                          const optfleet_source_options_t *options) {
    // -O1 with the passes off gives IR that is unoptimised, yet free of optnone and noinline.
    static const char *const FIXED[] = {
        "-c",
        "-emit-llvm",
        "-o",
        "-",
        "-w",
        "-fno-color-diagnostics",
        "-O1",
        "-Xclang",
        "-disable-llvm-passes",
        "-Xclang",
        "-disable-llvm-optzns",
    };
    for (size_t i = 0; i < COUNT_OF(FIXED); i++) {
        argv_add(argv, "%s", FIXED[i]);
    }
    // Clang would take a leading '-' for an option, and a leading '@' for a file of options.
    const char *lead = input->path[0] == '/' ? "" : "./";
    const char *slash = strrchr(input->path, '/');
    if (!input->data) {
        argv_add(argv, "-ffile-prefix-map=%s%.*s=", lead,
                 slash ? (int)(slash + 1 - input->path) : 0, input->path);
    }
    for (size_t i = 0; i < options->cflag_count; i++) {
        argv_add(argv, "%s", options->cflags[i]);
    }
    argv_add(argv, "-x%s", language);
    argv_add(argv, "%s%s", input->data ? "" : lead, input->data ? "-" : input->path);
}

// The first line that reports an error, or else the first line.
static slice_t first_error(slice_t text) {
    const char *at = strstr(text.data, "error: ");
    const char *before = at ? memrchr(text.data, '\n', (size_t)(at - text.data)) : NULL;
    const char *line = before ? before + 1 : text.data;
    return (slice_t){line, strcspn(line, "\n")};
}

static status_t judge(const optfleet_input_t *input, const process_run_t *run, err_t *err) {
    if (run->wait_status == 0 && run->output.size > 0) {
        return OPTFLEET_OK;
    }
    char end[64];
    process_describe_end(run->wait_status, end, sizeof end);
    slice_t line = first_error(buffer_slice(&run->errors));
    bool lacks_header = memmem(line.data, line.size, "file not found", strlen("file not found"));
    return err_set(err, OPTFLEET_BAD_PROGRAM, "cannot compile %s: %s%.*s%s", input->path,
                   line.size ? "" : "clang gave no bitcode, and ",
                   SLICE_ARGS(line.size ? line : slice_of(end)),
                   lacks_header ? "; name its folder with -I" : "");
}

status_t compile_input(const optfleet_input_t *input, const char *language,
                       const optfleet_source_options_t *options, buffer_t *bitcode, err_t *err) {
    unsigned major = options->llvm_major ? options->llvm_major : OPTFLEET_LLVM_MAJOR;
    char *clang = find_clang(major);
    if (!clang) {
        return err_set(err, OPTFLEET_NOT_FOUND,
                       "compiling %s needs clang on this host; install clang-%u, set "
                       "OPTFLEET_CLANG, or give a .ll or .bc file",
                       input->path, major);
    }
    argv_t argv = {0};
    argv_add(&argv, "%s", clang);
    free(clang);
    add_arguments(&argv, input, language, options);
    process_run_t run = {.input = {input->data, input->data ? input->bytes : 0},
                         .timeout_ms = COMPILE_LIMIT_MS,
                         .interrupt = {options->interrupt, options->interrupt_context}};
    status_t status = process_run(&argv, &run, err);
    if (status == OPTFLEET_OK) {
        status = judge(input, &run, err);
    } else if (status == OPTFLEET_SYSTEM && err) {
        err_format(err, status, "%s; OPTFLEET_CLANG names the compiler", err->message);
    }
    *bitcode = run.output;
    buffer_release(&run.errors);
    argv_release(&argv);
    return status;
}
