#include "cli/tune/invocation.h"

#include "cli/fleet/worker.h"
#include "client/program/command_words.h"
#include "client/program/plan.h"
#include "client/util/path.h"
#include "common/base/digest.h"
#include "common/os/file.h"

#include <sys/wait.h>

enum { RUN_LIMIT_MS = 3600000 };

// Lists are words between blanks. A '*' at the end of one stands for anything.

// These make no object, add passes to clang's pipeline, or write files named after the object.
static const char OBSTACLES[] =
    "-E -S -M -MM -MJ* -### -- - -fsyntax-only -emit-* --analyze --precompile -flto -flto=* "
    "-ffat-lto-objects -fthinlto-index=* -fembed-bitcode* -fsanitize=* -fsanitize-coverage* "
    "-fprofile-* -fcs-profile-* -fauto-profile* -fmemory-profile* -fcoverage-mapping -coverage "
    "--coverage -ftest-coverage -pg -finstrument-function* -fxray-instrument -fpass-plugin* "
    "-fpseudo-probe-for-profiling -fenable-matrix -Ofast -save-temps* --save-temps* -gsplit-dwarf* "
    "-fstack-usage -ftime-trace* -fsave-optimization-record* --serialize-diagnostics "
    "-serialize-diagnostics -fmodules -fmodule-output* -fno-integrated-as -no-integrated-as "
    "--output* --write-* -Wp,-M* -ObjC*";

// Their value is the next word.
static const char WITH_VALUE[] = "-o -MF -MT -MQ -x -include -imacros -D -U -I -Xclang -mllvm "
                                 "-Xpreprocessor -Xassembler -Xlinker";

static bool is_listed(const char *word, const char *list) {
    for (const char *at = list; *at; at += *at == ' ') {
        size_t size = strcspn(at, "* ");
        if (strncmp(word, at, size) == 0 && (at[size] == '*' || !word[size])) {
            return true;
        }
        at += strcspn(at, " ");
    }
    return false;
}

static bool any_listed(const argv_t *words, const char *list) {
    bool found = false;
    for (size_t i = 0; i < words->count && !found; i++) {
        found = is_listed(words->words[i], list);
    }
    return found;
}

static void add_all(argv_t *argv, char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++) {
        argv_add(argv, "%s", words[i]);
    }
}

static void add_list(argv_t *argv, const char *list) {
    for (const char *at = list; *at; at += *at == ' ') {
        size_t size = strcspn(at, " ");
        argv_add(argv, "%.*s", (int)size, at);
        at += size;
    }
}

static status_t sort_words(const argv_t *words, invocation_t *invocation, err_t *err) {
    for (size_t i = 0, count = 1; i < words->count; i += count) {
        char *const *at = &words->words[i];
        const char *language = NULL;
        bool is_source = i > 0 && **at != '-' && plan_knows_suffix(*at, &language) && language;
        count = is_listed(*at, WITH_VALUE) && i + 1 < words->count ? 2 : 1;
        if (is_listed(*at, "-MD -MMD -MP -MV -MF* -MT* -MQ* -Wp,-MD,* -Wp,-MMD,*")) {
            add_all(&invocation->dependencies, at, count);
        } else if (is_listed(*at, OBSTACLES) ||
                   (invocation->source && (is_source || path_after(*at, "-x")))) {
            return err_set(err, OPTFLEET_BAD_ARGUMENT, "recipes do not work with '%.100s'", *at);
        } else if (is_source) {
            invocation->source = text_copy(slice_of(*at));
        } else if (path_after(*at, "-o") && !path_after(*at, "-obj")) {
            free(invocation->output);
            invocation->output = text_copy(slice_of(count == 2 ? at[1] : *at + 2));
        } else if (path_after(*at, "-O")) {
            text_print(invocation->level, sizeof invocation->level, "%s", *at);
        } else {
            add_all(&invocation->words, at, count);
        }
    }
    if (!invocation->source || !any_listed(&invocation->words, "-c")) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "recipes need -c and one C or C++ file");
    }
    return OPTFLEET_OK;
}

static char *with_suffix(const char *path, const char *suffix) {
    const char *dot = strrchr(path_last(path), '.');
    return text_format("%.*s%s", (int)(dot ? (size_t)(dot - path) : strlen(path)), path, suffix);
}

// The driver would name the dependency file and its target after the front end's output.
static void name_dependencies(invocation_t *invocation) {
    argv_t *flags = &invocation->dependencies;
    if (!any_listed(flags, "-MD -MMD -Wp,*")) {
        return;
    }
    if (!any_listed(flags, "-MF* -Wp,*")) {
        SCOPED_TEXT file = with_suffix(invocation->output, ".d");
        argv_add(flags, "-MF%s", file);
    }
    if (!any_listed(flags, "-MT* -MQ*")) {
        argv_add(flags, "-MQ%s", invocation->output);
    }
}

static status_t hash_source(invocation_t *invocation, err_t *err) {
    SCOPED_TEXT path = path_join(invocation->folder, invocation->source);
    SCOPED_BUFFER text = {0};
    status_t status = file_read(path, 1024 * MIB, &text, err);
    digest_t digest = digest_of(buffer_slice(&text));
    memcpy(invocation->source_key, digest_hex(&digest).text, SOURCE_KEY_DIGITS);
    return status;
}

status_t invocation_read(const argv_t *words, const char *folder, invocation_t *invocation,
                         err_t *err) {
    *invocation = (invocation_t){folder ? text_copy(slice_of(folder)) : NULL, .level = "-O0"};
    size_t first = 0;
    while (first + 2 < words->count &&
           is_listed(path_last(words->words[first]), "optfleet ccache sccache distcc icecc")) {
        first += slice_is(slice_of(path_last(words->words[first])), "optfleet") ? 2 : 1;
    }
    argv_t expanded = {0};
    status_t status = command_expand(words, first, folder, &expanded, NULL, err);
    status = status == OPTFLEET_OK ? sort_words(&expanded, invocation, err) : status;
    argv_release(&expanded);
    TRY(status);
    if (!invocation->output) {
        invocation->output = with_suffix(path_last(invocation->source), ".o");
    }
    if (strcmp(invocation->output, "-") == 0) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "recipes do not work with '-o -'");
    }
    name_dependencies(invocation);
    return hash_source(invocation, err);
}

void invocation_release(invocation_t *invocation) {
    argv_release(&invocation->words);
    argv_release(&invocation->dependencies);
    free(invocation->folder);
    free(invocation->source);
    free(invocation->output);
    *invocation = (invocation_t){0};
}

static argv_t copy_words(const invocation_t *invocation) {
    argv_t argv = {0};
    add_all(&argv, invocation->words.words, invocation->words.count);
    return argv;
}

// Takes `argv`.
static status_t run(const invocation_t *invocation, argv_t *argv, slice_t input, buffer_t *result,
                    buffer_t *warnings, err_t *err) {
    // `input` may lie in `result`.
    process_run_t process = {input, RUN_LIMIT_MS, invocation->interrupt, invocation->folder};
    status_t status = process_run(argv, &process, err);
    slice_t said = buffer_slice(&process.errors);
    if (status == OPTFLEET_OK && process.wait_status != 0) {
        char end[64];
        process_describe_end(process.wait_status, end, sizeof end);
        const char *error = strstr(said.data, "error: ") ? strstr(said.data, "error: ") : said.data;
        bool other_key = slice_is(slice_of(argv->words[1]), APPLY_FLAG) &&
                         WIFEXITED(process.wait_status) &&
                         WEXITSTATUS(process.wait_status) == APPLY_OTHER_KEY;
        status = err_set(err, other_key ? OPTFLEET_NOT_FOUND : OPTFLEET_FAILED, "%s %s: %.*s",
                         path_last(argv->words[0]), end, (int)strcspn(error, "\n"), error);
    } else if (warnings) {
        buffer_append(warnings, said.data, said.size);
    }
    buffer_release(result);
    *result = process.output;
    buffer_release(&process.errors);
    argv_release(argv);
    return status;
}

status_t invocation_compile(const invocation_t *invocation, const char *level, buffer_t *result,
                            err_t *err) {
    argv_t argv = copy_words(invocation);
    add_all(&argv, (char *[]){(char *)level, "-o", "-", invocation->source}, 4);
    return run(invocation, &argv, (slice_t){0}, result, NULL, err);
}

status_t invocation_front_end(const invocation_t *invocation, buffer_t *result, buffer_t *warnings,
                              err_t *err) {
    argv_t argv = copy_words(invocation);
    add_all(&argv, invocation->dependencies.words, warnings ? invocation->dependencies.count : 0);
    add_list(&argv, "-Oz -emit-llvm -Xclang -disable-llvm-passes -fno-crash-diagnostics -o -");
    argv_add(&argv, "%s", invocation->source);
    return run(invocation, &argv, (slice_t){0}, result, warnings, err);
}

status_t invocation_apply(const invocation_t *invocation, slice_t bitcode, const argv_t *words,
                          buffer_t *result, err_t *err) {
    argv_t argv = {0};
    if (worker_locate(&argv, err) != OPTFLEET_OK) {
        argv_release(&argv);
        return err_set(err, OPTFLEET_SYSTEM,
                       "recipes need optfleet-worker; install optfleet with LLVM on this host");
    }
    argv_add(&argv, APPLY_FLAG);
    add_all(&argv, words->words, words->count);
    return run(invocation, &argv, bitcode, result, NULL, err);
}

status_t invocation_find_key(const invocation_t *invocation, char key[APPLY_KEY_DIGITS + 1],
                             err_t *err) {
    const argv_t words = {(char *[]){"--print=key", NULL}, 1};
    SCOPED_BUFFER text = {0};
    status_t status = invocation_front_end(invocation, &text, NULL, err);
    if (status == OPTFLEET_OK) {
        status = invocation_apply(invocation, buffer_slice(&text), &words, &text, err);
    }
    text_print(key, APPLY_KEY_DIGITS + 1, "%s", status == OPTFLEET_OK ? text.data : "");
    return status;
}

status_t invocation_back_end(const invocation_t *invocation, slice_t bitcode, const argv_t *flags,
                             buffer_t *result, buffer_t *warnings, err_t *err) {
    argv_t argv = copy_words(invocation);
    add_all(&argv, flags->words, flags->count);
    add_list(&argv, "-Oz -Xclang -disable-llvm-passes -fno-crash-diagnostics -Qunused-arguments "
                    "-Wno-unknown-warning-option -x ir - -o -");
    return run(invocation, &argv, bitcode, result, warnings, err);
}

status_t invocation_follow(const invocation_t *invocation, slice_t bitcode, const char *key,
                           const char *recipe, buffer_t *result, buffer_t *warnings, err_t *err) {
    tuning_t tuning = {0};
    TRY(tuning_read(slice_of(recipe), &tuning, err));
    SCOPED_ARGV words = {0};
    SCOPED_ARGV flags = {0};
    argv_add(&words, "--expect=%s", key);
    tuning_add_base(&tuning, &words);
    tuning_add_steps(&tuning, &words);
    tuning_add_ending(&tuning, &words);
    tuning_add_flags(tuning.codegen, &flags);
    SCOPED_BUFFER optimised = {0};
    status_t status = invocation_apply(invocation, bitcode, &words, &optimised, err);
    if (status == OPTFLEET_OK) {
        status = invocation_back_end(invocation, buffer_slice(&optimised), &flags, result, warnings,
                                     err);
    }
    tuning_release(&tuning);
    return status;
}
