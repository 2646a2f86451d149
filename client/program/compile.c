#include "client/program/compile.h"

#include "client/program/clang.h"
#include "client/util/path.h"
#include "common/env/sections.h"

// The caller's own flags, whose paths are relative to the caller wherever clang runs.
static void add_own_flags(argv_t *argv, const unit_t *unit,
                          const optfleet_source_options_t *options) {
    for (size_t i = 0; i < options->cflag_count; i++) {
        const char *folder = path_after(options->cflags[i], "-I");
        SCOPED_TEXT moved = unit->folder && folder && *folder ? path_absolute(folder) : NULL;
        argv_add(argv, "%s%s", moved ? "-I" : "", moved ? moved : options->cflags[i]);
    }
}

// Clang would take a leading '-' for an option, and a leading '@' for a file of options.
static const char *lead_of(const unit_t *unit) {
    return unit->path[0] == '/' ? "" : "./";
}

static void add_defaults(argv_t *argv, const unit_t *unit) {
    // -w leaves the warnings that clang makes errors and gcc does not, such as those for old C. One
    // stays, since clang would compile that call to a trap.
    static const char *const FIXED[] = {"-c",
                                        "-o",
                                        "-",
                                        "-w",
                                        "-Wno-everything",
                                        "-Werror=non-pod-varargs",
                                        "-fno-crash-diagnostics"};
    // -O2 with the passes off gives IR that is unoptimised, yet free of optnone and noinline.
    static const char *const TO_IR[] = {"-emit-llvm",           "-O2",     "-Xclang",
                                        "-disable-llvm-passes", "-Xclang", "-disable-llvm-optzns"};
    for (size_t i = 0; i < COUNT_OF(FIXED); i++) {
        argv_add(argv, "%s", FIXED[i]);
    }
    for (size_t i = 0; i < COUNT_OF(TO_IR) && !unit->to_small_object; i++) {
        argv_add(argv, "%s", TO_IR[i]);
    }
    if (!unit->data.data) {
        argv_add(argv, "-ffile-prefix-map=%s%.*s=", lead_of(unit),
                 (int)(path_last(unit->path) - unit->path), unit->path);
    }
}

// Gives each function the attribute `mark` if -fMARK is in force.
static void add_mark(argv_t *argv, const unit_t *unit, const optfleet_source_options_t *options,
                     const char *mark) {
    bool on = false;
    for (size_t i = 0; i < unit->cflag_count + options->cflag_count; i++) {
        const char *flag =
            i < unit->cflag_count ? unit->cflags[i] : options->cflags[i - unit->cflag_count];
        on = slice_is(slice_of(path_after(flag, "-f")), mark) ||
             (on && !slice_is(slice_of(path_after(flag, "-fno-")), mark));
    }
    if (on) {
        argv_add(argv, "-Xclang=-default-function-attr");
        argv_add(argv, "-Xclang=%s", mark);
    }
}

static void add_rest(argv_t *argv, const unit_t *unit, const optfleet_source_options_t *options) {
    add_own_flags(argv, unit, options);
    if (unit->to_small_object) {
        argv_add(argv, "-Oz");
        argv_add(argv, "-fno-lto");
    } else {
        add_mark(argv, unit, options, FUNCTION_SECTIONS_MARK);
        add_mark(argv, unit, options, DATA_SECTIONS_MARK);
    }
    argv_add(argv, "-x%s", unit->language);
    argv_add(argv, "%s%s", unit->data.data ? "" : lead_of(unit),
             unit->data.data ? "-" : unit->path);
}

status_t compile_unit(const unit_t *unit, const optfleet_source_options_t *options,
                      buffer_t *bitcode, err_t *err) {
    clang_t clang = {unit->path,
                     unit->folder,
                     options->llvm_major,
                     {options->interrupt, options->interrupt_context}};
    SCOPED_ARGV before = {0};
    SCOPED_ARGV foreign = {0};
    SCOPED_ARGV after = {0};
    add_defaults(&before, unit);
    for (size_t i = 0; i < unit->cflag_count; i++) {
        argv_add(unit->foreign ? &foreign : &before, "%s", unit->cflags[i]);
    }
    add_rest(&after, unit, options);
    process_run_t run = {.input = unit->data};
    status_t status = clang_run(&clang, &before, &foreign, &after, &run, err);
    if (status == OPTFLEET_OK && (run.wait_status != 0 || run.output.size == 0)) {
        status = clang_complain(&clang, &run, err);
    }
    *bitcode = run.output;
    buffer_release(&run.errors);
    return status;
}
