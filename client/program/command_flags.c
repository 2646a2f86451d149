#include "client/program/command_flags.h"

#include "client/util/path.h"
#include "common/os/file.h"

typedef enum {
    KEEP,
    DROP,
    LINK,
    BOTH,
    NO_LINK,
    HEADER,
    PRECOMPILED,
    PREPROCESSOR, // its value is for the preprocessor
    FRONT_END,    // its value is for clang -cc1
} use_t;

// Names are separated by blanks. At the end of one, '*' stands for anything, and ':' for a value
// that is joined or the next word. With a ';' the value can only be the next word.
typedef struct {
    use_t use;
    const char *names;
} rule_t;

// The first that fits applies.
static const rule_t RULES[] = {
    {KEEP, "-I: -D: -U: -x: -target-feature;"},
    {PRECOMPILED, "-include-pch;"},
    {HEADER, "-include:"},
    {PREPROCESSOR, "-Wp,: -Xpreprocessor;"},
    {FRONT_END, "-Xclang=: -Xclang;"},
    {NO_LINK, "-c -S -E -M -MM -r -shared -fsyntax-only --precompile --analyze"},
    {BOTH, "-pthread -stdlib=* -fopenmp -fopenmp=*"},
    // Plug-ins and other programs
    {DROP, "-fplugin* -fpass-plugin* -load; -plugin; -add-plugin; -B: -wrapper; -ccc-* -cc1* "
           "-specs; -specs=* --specs; --specs=* -mllvm; -mllvm=*"},
    {LINK, "-l: -L: -Wl,* -Xlinker; -z: -u; -e; -rpath; -framework; -static* -rdynamic -no-pie "
           "-nostdlib -nostartfiles "
           "-nodefaultlibs -Z-reserved-lib-*"},
    // Other tools
    {DROP, "-Xassembler; -Xanalyzer; -Xarch_host; -Xarch_device; -Tbss; -Tdata; -Ttext; -T: -arch; "
           "-imultiarch; --"},
    // Optimisation, and what depends on this host
    {DROP, "-O* --param; --param=* -flto* -ffat-lto* -fthin* -fembed-bitcode* -fsplit-lto-unit "
           "-fwhole-program* -fvirtual-function-elimination -disable-llvm-* -disable-O0-optnone "
           "-march=native -mtune=native -mcpu=native"},
    // gcc's names for what clang does anyway
    {DROP, "-mfpu=auto -finput-charset=utf8 -finput-charset=UTF8 -fexec-charset=utf8 "
           "-fexec-charset=UTF8"},
    // Debugging and instrumentation
    {DROP, "-g* -debug-info-* -frecord-* -fsanitize* -fno-sanitize* -fprofile* -fcs-profile* "
           "-fauto-profile* -fmemory-profile* -fcoverage* -ftest-coverage -coverage* --coverage "
           "-fxray* -p -pg --profile"},
    // Output and reports
    {DROP, "-o: -MF: -MT: -MQ: -MJ: -M* -dependency-file; -dependency-dot; -header-include-file; "
           "-emit-* -ast-* -save-* -fsave-* -ftime-* -fdump-* -fstack-usage -fproc-stat-report* "
           "-foptimization-record-* -fmodule-output* -serialize-diagnostics; -index-store-path; "
           "--serialize-diagnostics; -aux-info; -dumpbase; -dumpbase-ext; -dumpdir; -dump* -dD -dI "
           "-dM -C -CC -P -H -v -### -print-* --print-* --version --help*"},
    {DROP, "-W* -R* -w -pedantic* -fdiagnostics* -fcolor* -fmessage-length*"},
};

typedef struct {
    use_t use;
    size_t count;      // of words
    const char *value; // or empty
} flag_t;

// `words` ends with a null.
static flag_t read_flag(char *const *words) {
    for (size_t i = 0; i < COUNT_OF(RULES); i++) {
        for (const char *name = RULES[i].names; *name; name += *name == ' ') {
            size_t size = strcspn(name, "*:; ");
            char mark = name[size];
            const char *rest = strncmp(words[0], name, size) == 0 ? words[0] + size : NULL;
            if (rest && !*rest && words[1] && (mark == ':' || mark == ';')) {
                return (flag_t){RULES[i].use, 2, words[1]};
            }
            if (rest && (!*rest || mark == ':' || mark == '*')) {
                return (flag_t){RULES[i].use, 1, rest};
            }
            name += strcspn(name, " ");
        }
    }
    return (flag_t){KEEP, 1, ""};
}

// `lead`, if not null, goes before each.
static void add_words(argv_t *list, const char *lead, char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (lead) {
            argv_add(list, "%s", lead);
        }
        argv_add(list, "%s", words[i]);
    }
}

// The driver writes a command that it records with single blanks between the words and a backslash
// before those inside one. -### then puts that in double quotes.
static void read_record(const char *quoted, argv_t *words) {
    SCOPED_BUFFER word = {0};
    bool escaped = false;
    for (const char *at = quoted; *at && *at != '"'; at++) {
        at += *at == '\\' && at[1];
        if (!escaped && *at == ' ') {
            argv_add(words, "%s", buffer_slice(&word).data);
            buffer_release(&word);
        } else if (escaped || *at != '\\') {
            buffer_append(&word, at, 1);
        }
        escaped = !escaped && *at == '\\';
    }
    argv_add(words, "%s", buffer_slice(&word).data);
}

// Has the driver give each long flag its usual name: -o for --output, -I for --include-directory.
static status_t shorten(const clang_t *clang, argv_t *words, err_t *err) {
    static char *const QUESTION[] = {"-###",      "-fsyntax-only", "-xc",
                                     "/dev/null", "-xnone",        "-grecord-command-line"};
    const argv_t question = {(char **)QUESTION, COUNT_OF(QUESTION)};
    SCOPED_RUN run = {0};
    status_t status = clang_run(clang, &question, words, NULL, &run, err);
    const char *record = strstr(buffer_slice(&run.errors).data, "\"-dwarf-debug-flags\"");
    record = record ? strstr(record, " -grecord-command-line") : NULL;
    if (status == OPTFLEET_OK && !record) {
        status = clang_complain(clang, &run, err);
    } else if (status == OPTFLEET_OK) {
        argv_release(words);
        read_record(record + 1, words);
    }
    return status;
}

// Leaves out what is dropped anyway, since clang may not know it or may act on it.
static status_t respell(const clang_t *clang, argv_t *words, err_t *err) {
    argv_t kept = {0};
    bool has_long = false;
    for (size_t i = 0; i < words->count;) {
        flag_t flag = read_flag(words->words + i);
        if (flag.use != DROP) {
            add_words(&kept, NULL, words->words + i, flag.count);
            has_long = has_long || (flag.use == KEEP && path_after(words->words[i], "--"));
        }
        i += flag.count;
    }
    argv_release(words);
    *words = kept;
    return has_long ? shorten(clang, words, err) : OPTFLEET_OK;
}

typedef struct {
    const clang_t *clang;
    command_flags_t *flags;
    argv_t headers;
    argv_t precompiled;
    argv_t preprocessor;
    argv_t front_end;
} sorting_t;

static void add_value(argv_t *list, const char *flag, const char *value) {
    const char *separators = path_after(flag, "-Wp,") ? "," : "";
    for (const char *at = value; *at; at += *at != '\0') {
        size_t size = strcspn(at, separators);
        argv_add(list, "%.*s", (int)size, at);
        at += size;
    }
}

// `lead` is null for the driver's own words, or the flag that passes them on.
static void sort_words(sorting_t *sorting, const argv_t *words, const char *lead) {
    command_flags_t *flags = sorting->flags;
    for (size_t i = 0; i < words->count;) {
        char *const *at = words->words + i;
        flag_t flag = read_flag(at);
        if (flag.use == KEEP || flag.use == BOTH) {
            add_words(&flags->compile, lead, at, flag.count);
        }
        if (flag.use == HEADER || flag.use == PRECOMPILED) {
            argv_add(flag.use == HEADER ? &sorting->headers : &sorting->precompiled, "%s",
                     flag.value);
        } else if (lead) {
            // Here these two name a file, as -MF does.
            flag.count += strcmp(*at, "-MD") == 0 || strcmp(*at, "-MMD") == 0;
        } else if (flag.use == PREPROCESSOR || flag.use == FRONT_END) {
            add_value(flag.use == FRONT_END ? &sorting->front_end : &sorting->preprocessor, *at,
                      flag.value);
        } else if (path_after(*at, "-Z-reserved-lib-")) {
            argv_add(&flags->link, "-l%s", flag.value); // the driver's name for -lstdc++
        } else if (flag.use == LINK || flag.use == BOTH) {
            add_words(&flags->link, NULL, at, flag.count);
        } else if (flag.use == NO_LINK) {
            flags->stops_before_link = true;
        }
        i += flag.count;
    }
}

static bool exists_in(const char *folder, const char *name) {
    SCOPED_TEXT path = path_join(folder, name);
    return path_exists(path) && !path_is_folder(path);
}

// A build names it after its header, often before it is made. Otherwise it says itself.
static status_t find_header(const clang_t *clang, const char *precompiled, char **header,
                            err_t *err) {
    static const char LABEL[] = "  Input file: ";
    const char *dot = strrchr(path_last(precompiled), '.');
    *header = text_copy((slice_t){precompiled, dot ? (size_t)(dot - precompiled) : 0});
    if (dot && exists_in(clang->folder, *header)) {
        return OPTFLEET_OK;
    }
    SCOPED_ARGV question = {0};
    argv_add(&question, "-module-file-info");
    argv_add(&question, "%s%s", precompiled[0] == '/' ? "" : "./", precompiled);
    SCOPED_RUN run = {0};
    status_t status = clang_run(clang, &question, NULL, NULL, &run, err);
    const char *line = strstr(buffer_slice(&run.output).data, LABEL);
    if (line) {
        line += strlen(LABEL);
        free(*header);
        *header = text_copy((slice_t){line, strcspn(line, "\n")});
    } else if (status == OPTFLEET_OK) {
        status = err_set(err, OPTFLEET_BAD_PROGRAM,
                         "cannot tell which header %s was made from: it is missing, or another "
                         "compiler's; name the header with -include instead",
                         precompiled);
    }
    return status;
}

// Past the driver, which would take a precompiled header that lies beside it.
static void include(sorting_t *sorting, char *header) {
    add_words(&sorting->flags->compile, "-Xpreprocessor", (char *[]){"-include", header}, 2);
}

static bool is_same_in(const char *folder, const char *one, const char *other) {
    char *paths[] = {path_join(folder, one), path_join(folder, other)};
    bool same = file_is_same(paths[0], paths[1]);
    free(paths[0]);
    free(paths[1]);
    return same;
}

// A precompiled header fits only the compiler and flags that made it, so its source is read. As in
// clang, the last one counts, comes first, and stands for any -include of that source.
static status_t add_headers(sorting_t *sorting, err_t *err) {
    const argv_t *precompiled = &sorting->precompiled;
    SCOPED_TEXT first = NULL;
    status_t status = OPTFLEET_OK;
    if (precompiled->count > 0) {
        status =
            find_header(sorting->clang, precompiled->words[precompiled->count - 1], &first, err);
        include(sorting, first);
    }
    for (size_t i = 0; i < sorting->headers.count; i++) {
        if (!first || !is_same_in(sorting->clang->folder, first, sorting->headers.words[i])) {
            include(sorting, sorting->headers.words[i]);
        }
    }
    return status;
}

status_t command_sort(const clang_t *clang, argv_t *arguments, command_flags_t *flags, err_t *err) {
    TRY(respell(clang, arguments, err));
    sorting_t sorting = {clang, flags};
    sort_words(&sorting, arguments, NULL);
    sort_words(&sorting, &sorting.preprocessor, "-Xpreprocessor");
    sort_words(&sorting, &sorting.front_end, "-Xclang");
    status_t status = add_headers(&sorting, err);
    argv_release(&sorting.headers);
    argv_release(&sorting.precompiled);
    argv_release(&sorting.preprocessor);
    argv_release(&sorting.front_end);
    return status;
}
