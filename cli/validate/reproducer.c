#include "cli/validate/reproducer.h"

#include "client/env/env.h"
#include "common/env/pipeline.h"
#include "common/os/file.h"

#include <inttypes.h>
#include <sys/stat.h>

static const char HEAD[] =
    "# Exits with 1 if the failure shows, 0 if it does not, and 2 if it cannot tell.\n"
    "# It was written without being tried: opt may order uses otherwise than the fleet did.\n"
    "# The program runs with no containment. $OPT, $LLC and $CLANG name other tools.\n"
    "cd \"$(dirname \"$0\")\" || exit 2\n"
    "tool() { command -v \"$1-$LLVM\" || command -v \"$1\" || echo \"$1\"; }\n"
    "OPT=${OPT:-$(tool opt)} LLC=${LLC:-$(tool llc)} CLANG=${CLANG:-$(tool clang)}\n"
    "shown() { echo \"reproduced: $1\"; exit 1; }\n"
    "pass() { \"$OPT\" $2 -passes=\"$1\" work.bc -o next.bc && mv next.bc work.bc; }\n"
    "finer() { optfleet eval work.bc --actions \"$1\" -o next.bc && mv next.bc work.bc; }\n"
    "mark() { for name; do pass forceattrs -force-attribute=$name; done; }\n\n"
    "\"$OPT\" input.ll -o work.bc || exit 2\n";

// Appends a blank and the word, which a shell will take as it is.
static void add_quoted(buffer_t *script, const char *word) {
    buffer_append_text(script, " '");
    for (const char *at = word; *at; at++) {
        *at == '\'' ? buffer_append_text(script, "'\\''") : buffer_append(script, at, 1);
    }
    buffer_append_text(script, "'");
}

static void add_all_quoted(buffer_t *script, const argv_t *words) {
    for (size_t i = 0; i < words->count; i++) {
        add_quoted(script, words->words[i]);
    }
}

static void add_commands(buffer_t *script, const commands_t *commands) {
    for (size_t i = 0; i < commands->count; i++) {
        buffer_append_text(script, "    limited");
        add_all_quoted(script, &commands->at[i]);
        buffer_append_text(script, " </dev/null >&2 || exit\n");
    }
}

static void add_functions(buffer_t *script, const manifest_t *manifest) {
    char limit[64];
    text_print(limit, sizeof limit, "\nlimited() { timeout %" PRIu64 " env",
               (manifest->timeout_ms + 999) / 1000);
    buffer_append_text(script, limit);
    add_all_quoted(script, &manifest->env);
    buffer_append_text(script,
                       " \"$@\"; }\n"
                       "build() {\n"
                       "    rm -rf \"$2\" && cp -R inputs \"$2\" &&\n"
                       "    \"$OPT\" -passes='default<O0>' \"$1\" |\n"
                       "    \"$LLC\" -O2 -relocation-model=pic -filetype=obj -o \"$2.o\" &&\n"
                       "    (cd \"$2\" && \"$CLANG\" \"../$2.o\" -o a.out $3");
    add_all_quoted(script, &manifest->ldflags);
    buffer_append_text(script, " $(grep -q '@_Z' ../input.ll && echo -lstdc++) -lm");
    buffer_append_text(script, ")\n}\nrun() (\n    cd \"$1\" || exit\n");
    add_commands(script, &manifest->setup);
    buffer_append_text(script, "    limited ./a.out");
    add_all_quoted(script, &manifest->args);
    buffer_append_text(script, " <");
    add_quoted(script, manifest->stdin_name ? manifest->stdin_name : "/dev/null");
    buffer_append_text(script, " >\"../$1.out\"\n    echo $? >\"../$1.status\"\n");
    add_commands(script, &manifest->check);
    buffer_append_text(script, ")\n\n");
}

static void add_comparison(buffer_t *script, const manifest_t *manifest, const char *sanitizer) {
    add_functions(script, manifest);
    buffer_append_text(script, "build input.ll expected || shown 'the unoptimised build fails'\n"
                               "run expected || shown 'the unoptimised build fails its check'\n");
    if (sanitizer) {
        const char *passes = sanitizer[0] == 'a'   ? "asan"
                             : sanitizer[0] == 'm' ? "msan"
                                                   : "tsan-module,function(tsan)";
        buffer_print(
            script,
            "\"$OPT\" -force-attribute=sanitize_%s -passes='forceattrs,%s' work.bc -o work.bc\n"
            "export ASAN_OPTIONS=detect_leaks=0\nFLAG=-fsanitize=%s\n",
            sanitizer, passes, sanitizer);
    } else {
        buffer_append_text(script, "FLAG=\n");
    }
    buffer_append_text(
        script,
        "build work.bc actual \"$FLAG\" || shown 'the build fails'\n"
        "run actual || shown 'a setup or check command fails'\n"
        "cmp -s expected.status actual.status || shown \"exit status $(cat actual.status)\"\n");
    if (!manifest->ignore_stdout) {
        buffer_append_text(script, "cmp expected.out actual.out || shown 'the output differs'\n");
    }
    for (size_t i = 0; i < manifest->outputs.count; i++) {
        buffer_append_text(script, "set --");
        add_quoted(script, manifest->outputs.words[i]);
        buffer_append_text(script, "; cmp \"expected/$1\" \"actual/$1\" || shown \"$1 differs\"\n");
    }
}

// In opt's words, which lack optfleet's own passes.
static void add_pipeline(buffer_t *script, slice_t pipeline) {
    static const char *const OWN[][3] = {
        {"clang<O0>", "default<O0>"},
        {"clang<O1>", "default<O1>"},
        {"clang<O2>", "default<O2>"},
        {"clang<O3>", "default<O3>"},
        {"clang<Os>", "default<Os>", "mark optsize\n"},
        {"clang<Oz>", "default<Oz>", "mark optsize minsize\n"},
        {"minsize", "no-op-module", "mark optsize minsize\n"},
        {"safe-mergefunc", "mergefunc"},
    };
    if (strstr(pipeline.data, "only<") || strstr(pipeline.data, "-calls<")) {
        buffer_append_text(script, "finer"); // opt has nothing like these
        add_quoted(script, pipeline.data);
        buffer_append_text(script, " || shown 'a pass fails'\n");
        return;
    }
    SCOPED_BUFFER plain = {0};
    slice_t element;
    for (size_t at = 0; pipeline_next_element(pipeline, &at, &element);) {
        for (size_t i = 0; i < COUNT_OF(OWN); i++) {
            if (slice_is(element, OWN[i][0])) {
                element = slice_of(OWN[i][1]);
                buffer_append_text(script, OWN[i][2] ? OWN[i][2] : "");
            }
        }
        buffer_append_text(&plain, plain.size ? "," : "");
        buffer_append(&plain, element.data, element.size);
    }
    buffer_append_text(script, "pass");
    add_quoted(script, buffer_slice(&plain).data);
    buffer_append_text(script, " || shown 'a pass fails'\n");
}

static status_t add_passes(buffer_t *script, const optfleet_env_t *start, const argv_t *actions,
                           err_t *err) {
    for (size_t i = 0; i < actions->count; i++) {
        action_t *action = NULL;
        TRY(env_config_find_action(start->config, (optfleet_action_t){.text = actions->words[i]},
                                   &action, err));
        add_pipeline(script, action->pipeline);
        action_release(&action);
    }
    return OPTFLEET_OK;
}

static status_t write_in(const char *folder, const char *name, slice_t content, mode_t mode,
                         err_t *err) {
    SCOPED_TEXT path = text_format("%s/%s", folder, name);
    status_t status = file_make_parents(path, err);
    if (status == OPTFLEET_OK && content.data) {
        status = file_write(path, content, err);
        chmod(path, mode);
    }
    return status;
}

static status_t write_inputs(const char *folder, const optfleet_env_t *start, err_t *err) {
    optfleet_env_t *env = optfleet_env_fork(start);
    optfleet_value_t ir;
    status_t status = optfleet_env_observe(env, "Ir", &ir, err);
    if (status == OPTFLEET_OK) {
        status = write_in(folder, "input.ll", (slice_t){ir.data, ir.bytes}, 0644, err);
    }
    optfleet_env_destroy(&env);
    TRY(status);
    TRY(write_in(folder, "inputs/folder", (slice_t){0}, 0, err));
    const manifest_t *manifest = start->program->source->manifest;
    for (size_t i = 0; manifest && i < manifest->input_count && status == OPTFLEET_OK; i++) {
        SCOPED_TEXT name = text_format("inputs/%s", manifest->inputs[i].name.data);
        status = write_in(folder, name, manifest->inputs[i].data, 0755, err);
    }
    return status;
}

status_t reproducer_write(const char *folder, replay_t replay, const argv_t *actions,
                          const finding_t *finding, err_t *err) {
    TRY(write_inputs(folder, replay.start, err));
    char *title = text_format("%s: %s", OUTCOME_NAMES[finding->outcome], finding->message);
    text_make_line(title);
    char *top = text_format("#!/bin/sh\n# %s\nLLVM=%u\n%s", title,
                            optfleet_llvm_major(replay.start->fleet), HEAD);
    SCOPED_BUFFER script = {0};
    buffer_append_text(&script, top);
    free(title);
    free(top);
    status_t status = add_passes(&script, replay.start, actions, err);
    if (replay.runs) {
        add_comparison(&script, replay.start->program->source->manifest, replay.sanitizer);
    }
    buffer_append_text(&script, "echo 'not reproduced'\n");
    if (status == OPTFLEET_OK) {
        status = write_in(folder, "reproduce.sh", buffer_slice(&script), 0755, err);
    }
    return status;
}

bool reproducer_fits(const char *folder) {
    static const char *const NAMES[] = {
        "input.ll", "inputs",     "reproduce.sh", "work.bc",         "next.bc",
        "expected", "expected.o", "expected.out", "expected.status", "actual",
        "actual.o", "actual.out", "actual.status"};
    bool fits = true;
    for (size_t i = 0; i < COUNT_OF(NAMES) && fits; i++) {
        SCOPED_TEXT path = text_format("%s/%s", folder, NAMES[i]);
        fits = lstat(path, &(struct stat){0}) != 0;
    }
    return fits;
}
