#include "client/program/command.h"

#include "client/program/command_driver.h"
#include "client/program/command_flags.h"
#include "client/program/command_words.h"
#include "client/util/path.h"

#include <ctype.h>
#include <optfleet.h>

typedef struct {
    clang_t clang;
    command_flags_t flags;
    argv_t files;
    argv_t types; // clang's name for that of each file; empty if the file is missing
    bool cxx;
} command_line_t;

// Moves the word to the files if the driver's report names it as one.
static bool take_file(command_line_t *line, const char *report, const char *word) {
    SCOPED_TEXT listed = text_format(": input, \"%s\", ", word);
    SCOPED_TEXT missing = text_format("no such file or directory: '%s'", word);
    const char *type = strstr(report, listed);
    type = type ? type + strlen(listed) : strstr(report, missing) ? "" : NULL;
    if (type) {
        argv_add(&line->files, "%s", word);
        argv_add(&line->types, "%.*s", (int)strcspn(type, "\n"), type);
    }
    return type != NULL;
}

// Only the driver knows which words are files and not the values of flags, and their languages.
// Any other fault that it finds comes again in the compile.
static status_t find_files(command_line_t *line, err_t *err) {
    argv_t *words = &line->flags.compile;
    SCOPED_ARGV question = {0};
    argv_t rest = {0};
    argv_add(&question, "-ccc-print-phases");
    argv_add(&question, "--driver-mode=%s", line->cxx ? "g++" : "gcc");
    SCOPED_RUN run = {0};
    status_t status = clang_run(&line->clang, &question, words, NULL, &run, err);
    const char *report = buffer_slice(&run.errors).data;
    if (status == OPTFLEET_OK && strstr(report, "' is missing (expected")) {
        status = clang_complain(&line->clang, &run, err);
    }
    for (size_t i = 0; i < words->count; i++) {
        bool passed_on = i > 0 && path_after(words->words[i - 1], "-X");
        if (passed_on || !take_file(line, report, words->words[i])) {
            argv_add(&rest, "%s", words->words[i]);
        }
    }
    argv_release(words);
    *words = rest;
    return status;
}

static status_t read_line(const argv_t *words, plan_t *plan, command_line_t *line, err_t *err) {
    line->clang.llvm_major = plan->llvm_major;
    line->clang.interrupt = plan->interrupt;
    line->clang.response_files = &plan->files_read;
    SCOPED_ARGV arguments = {0};
    TRY(command_arguments(&line->clang, words, &arguments, &line->cxx, err));
    TRY(command_sort(&line->clang, &arguments, &line->flags, err));
    return find_files(line, err);
}

static void release_line(command_line_t *line) {
    argv_t *lists[] = {&line->flags.compile, &line->flags.link, &line->files, &line->types};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        argv_release(lists[i]);
    }
}

// The driver calls all that it does not know an object.
static void add_file(const command_line_t *line, const char *file, const char *type, plan_t *plan) {
    bool is_source = *type && strcmp(type, "ir") != 0 && strcmp(type, "object") != 0;
    plan_add(plan, (unit_t){file, line->clang.folder, is_source ? type : NULL,
                            .cflags = line->flags.compile.words,
                            .cflag_count = line->flags.compile.count, .foreign = true});
}

status_t command_plan_file(const argv_t *words, const char *folder, const char *file, plan_t *plan,
                           err_t *err) {
    command_line_t line = {{file, folder}};
    status_t status = read_line(words, plan, &line, err);
    const char *type = "";
    for (size_t i = 0; i < line.files.count; i++) {
        if (strcmp(path_last(line.files.words[i]), path_last(file)) == 0) {
            type = line.types.words[i];
        }
    }
    add_file(&line, file, type, plan);
    release_line(&line);
    return status;
}

static status_t plan_input(const command_line_t *line, const char *file, const char *type,
                           plan_t *plan, err_t *err) {
    if (strstr(type, "-header") && line->files.count > 1) {
        return OPTFLEET_OK; // the compiler only precompiles it
    }
    if (strcmp(file, "-") == 0 || strstr(type, "-header") || path_after(type, "assembler") ||
        (!*type && !plan_knows_suffix(file, &(const char *){NULL}))) {
        return err_set(err, OPTFLEET_BAD_PROGRAM,
                       "'%.300s' in the command is %s; name its sources instead, or an installed "
                       "library with -l",
                       file, *type ? "no C, C++ or IR file" : "not there");
    }
    add_file(line, file, type, plan);
    return OPTFLEET_OK;
}

static status_t plan_line(command_line_t *line, plan_t *plan, err_t *err) {
    if (line->files.count == 0) {
        return err_set(err, OPTFLEET_BAD_PROGRAM,
                       "the command names no source; give one such as: cc main.c util.c -lm");
    }
    for (size_t i = 0; i < line->files.count; i++) {
        TRY(plan_input(line, line->files.words[i], line->types.words[i], plan, err));
    }
    if (line->flags.stops_before_link) {
        return OPTFLEET_OK;
    }
    manifest_t *manifest = manifest_new();
    manifest->ldflags = line->flags.link;
    line->flags.link = (argv_t){0};
    return plan_set_manifest(plan, &manifest, err);
}

static void unquote(char *text) {
    char *to = text;
    for (const char *from = text; *from; from++) {
        bool escape =
            *from == '%' && isxdigit((unsigned char)from[1]) && isxdigit((unsigned char)from[2]);
        *to++ = (char)(escape         ? strtol((char[]){from[1], from[2], 0}, NULL, 16)
                       : *from == '+' ? ' '
                                      : *from);
        from += escape ? 2 : 0;
    }
    *to = '\0';
}

status_t command_plan(const char *text, plan_t *plan, err_t *err) {
    SCOPED_TEXT plain = text_copy(slice_of(text));
    if (!strchr(plain, ' ')) {
        unquote(plain);
    }
    SCOPED_ARGV words = {0};
    command_line_t line = {{"the command"}};
    status_t status = command_split(plain, &words, err);
    status = status == OPTFLEET_OK ? read_line(&words, plan, &line, err) : status;
    status = status == OPTFLEET_OK ? plan_line(&line, plan, err) : status;
    release_line(&line);
    return status;
}

char *optfleet_command_uri(const char *const *words, size_t count) {
    buffer_t uri = {0};
    buffer_append_text(&uri, COMMAND_DATASET);
    for (size_t i = 0; i < count; i++) {
        buffer_print(&uri, "%s%s", i ? "+" : "", *words[i] ? "" : "%27%27");
        for (const unsigned char *at = (const unsigned char *)words[i]; *at; at++) {
            char piece[8];
            bool plain = *at < 0x80 && (isalnum(*at) || strchr("-._/=,", *at));
            bool special = *at <= ' ' || strchr("\"'\\", *at);
            text_print(piece, sizeof piece, plain ? "%c" : special ? "%%5C%%%02X" : "%%%02X", *at);
            buffer_append_text(&uri, piece);
        }
    }
    return uri.data;
}
