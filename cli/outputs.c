#include "cli/outputs.h"

#include "client/source/locate.h"
#include "client/util/path.h"
#include "common/os/file.h"
#include "common/wire/keys.h"

#include <errno.h>
#include <limits.h>
#include <locale.h>
#include <sys/mman.h>
#include <sys/xattr.h>
#include <unistd.h>

#define SIGNATURE "user.optfleet.program"

static bool is_named_like_a_source(const char *path) {
    static const char *const HEADERS[] = {".h", ".hh", ".hpp", ".hxx"};
    const char *language = NULL;
    bool found = plan_is_manifest(path) || (plan_knows_suffix(path, &language) && language);
    for (size_t i = 0; i < COUNT_OF(HEADERS); i++) {
        found = found || text_ends_with(path, HEADERS[i]);
    }
    return found;
}

void outputs_sign(const char *path, const char *program) {
    if (!file_is_stream(path)) {
        setxattr(path, SIGNATURE, program, strlen(program), 0);
    }
}

static bool is_signed(const char *path, const char *program) {
    char signer[2 * PATH_MAX];
    ssize_t size = getxattr(path, SIGNATURE, signer, sizeof signer);
    return size > 0 && slice_starts_with((slice_t){signer, (size_t)size}, program);
}

// Shells sort by bytes or by the user's locale.
static bool sorts_before(const char *one, const char *other) {
    locale_t locale = newlocale(LC_COLLATE_MASK, "", NULL);
    bool before = strcmp(one, other) < 0 || (locale && strcoll_l(one, other, locale) < 0);
    if (locale) {
        freelocale(locale);
    }
    return before;
}

// The shell turns `-o *.ll` into `-o a.ll b.ll`, so the first file is no operand any more. Only the
// signature tells that from a second run of `-o best.ll prog.ll`.
static status_t refuse_wildcard(const outputs_t *outputs, const char *flag, const char *path,
                                err_t *err) {
    const char *next = NULL;
    for (char *const *word = outputs->argv; word && *word; word++) {
        next = *word == path ? word[1] : next;
    }
    const char *suffix = strrchr(path, '.');
    if (next && suffix && text_ends_with(next, suffix) && path_exists(next) &&
        file_has_content(path) && sorts_before(path, next) && !is_signed(path, next)) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "%s %s %s looks like a wildcard, whose first file would be lost; name "
                       "another file, or put %s after the programs",
                       flag, path, next, flag);
    }
    return OPTFLEET_OK;
}

static status_t claim(outputs_t *outputs, const char *owner, const char *path, err_t *err) {
    if (!outputs->owners) {
        outputs->owners = table_new(TABLE_UNLIMITED, free);
    }
    SCOPED_TEXT identity = file_identity(path);
    const char *other = table_get(outputs->owners, slice_of(identity));
    if (other) {
        err_format(err, OPTFLEET_BAD_ARGUMENT,
                   "%s is named for two outputs, %s and %s; give each its own file", path, other,
                   owner);
    } else {
        table_put(outputs->owners, slice_of(identity), text_copy(slice_of(owner)), 0);
    }
    return other ? OPTFLEET_BAD_ARGUMENT : OPTFLEET_OK;
}

static status_t spare_fleet_files(const outputs_t *outputs, err_t *err) {
    const optfleet_options_t *options = outputs->options;
    status_t status = outputs_spare(outputs, keys_choose_file(options->keys, NULL), err);
    for (const char *at = options->endpoint; at && *at && status == OPTFLEET_OK;) {
        SCOPED_TEXT endpoint = text_copy((slice_t){at, strcspn(at, ",")});
        status = outputs_spare(outputs, endpoint, err);
        at += strlen(endpoint);
        at += *at == ',';
    }
    return status;
}

status_t outputs_add(outputs_t *outputs, const char *owner, const char *path, err_t *err) {
    if (!path) {
        return OPTFLEET_OK;
    }
    if (strcmp(path, "-") == 0) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "%s takes a file's name, not '-'; standard output holds the result", owner);
    }
    if (is_named_like_a_source(path)) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "%s %s would write over a source; name another kind of file", owner, path);
    }
    TRY(file_spare_database(path, outputs->options->log, err));
    TRY(refuse_wildcard(outputs, owner, path, err));
    if (file_is_stream(path)) {
        return OPTFLEET_OK;
    }
    TRY(claim(outputs, owner, path, err));
    outputs->any_exists = outputs->any_exists || (path_exists(path) && !path_is_folder(path));
    return spare_fleet_files(outputs, err);
}

status_t outputs_add_table(outputs_t *outputs, const char *flag, const char *path, err_t *err) {
    if (path && plan_knows_suffix(path, &(const char *){NULL})) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "%s %s would write over a source; name another kind of file", flag, path);
    }
    return outputs_add(outputs, flag, path, err);
}

status_t outputs_spare(const outputs_t *outputs, const char *input, err_t *err) {
    if (!outputs->any_exists || !input) {
        return OPTFLEET_OK;
    }
    SCOPED_TEXT identity = file_identity(input);
    const char *owner = table_get(outputs->owners, slice_of(identity));
    return owner ? err_set(err, OPTFLEET_BAD_ARGUMENT,
                           "%s is an input, and the output for %s would replace it; write to "
                           "another place",
                           input, owner)
                 : OPTFLEET_OK;
}

static status_t spare_all(const outputs_t *outputs, const char *folder, const argv_t *inputs,
                          err_t *err) {
    for (size_t i = 0; i < inputs->count; i++) {
        SCOPED_TEXT path = path_join(folder, inputs->words[i]);
        TRY(outputs_spare(outputs, path, err));
    }
    return OPTFLEET_OK;
}

// The file in a path, a URI or "compile_commands.json#FILE".
static status_t spare_named(const outputs_t *outputs, const char *name, err_t *err) {
    const char *file = path_after(name, "file://");
    file = file ? file : path_after(name, "benchmark://file-v0");
    file = file ? file : name;
    const char *mark = path_exists(file) ? NULL : strstr(file, ".json#");
    SCOPED_TEXT path =
        text_copy((slice_t){file, mark ? (size_t)(strchr(mark, '#') - file) : strlen(file)});
    return path_exists(path) ? outputs_spare(outputs, path, err) : OPTFLEET_OK;
}

// `headers` are as the compiler named them, from whichever folder it ran in. A program that cannot
// be found is for its load to report.
static status_t spare_program(const outputs_t *outputs, const char *name, const argv_t *headers,
                              err_t *err) {
    plan_t plan = {0};
    (void)locate_program(name, &plan, &(err_t){0});
    status_t status = spare_named(outputs, name, err);
    if (status == OPTFLEET_OK && plan.manifest) {
        status = spare_all(outputs, NULL, &plan.manifest->paths, err);
    }
    for (size_t i = 0; i < plan.count && status == OPTFLEET_OK; i++) {
        const unit_t *unit = &plan.units[i];
        status = spare_all(outputs, unit->folder, &(argv_t){(char **)&unit->path, 1}, err);
        bool moved = i == 0 || !slice_equal(slice_of(unit->folder), slice_of(unit[-1].folder));
        if (status == OPTFLEET_OK && moved) {
            status = spare_all(outputs, unit->folder, headers, err);
        }
    }
    plan_release(&plan);
    return status;
}

status_t outputs_spare_programs(const outputs_t *outputs, const argv_t *names, err_t *err) {
    for (size_t i = 0; i < names->count && outputs->any_exists; i++) {
        TRY(spare_program(outputs, names->words[i], &(argv_t){0}, err));
    }
    return OPTFLEET_OK;
}

static status_t spare_headers(const outputs_t *outputs, const optfleet_source_options_t *options,
                              const char *listing, err_t *err) {
    SCOPED_BUFFER text = {0};
    SCOPED_ARGV headers = {0};
    status_t status = file_read(listing, 1024 * MIB, &text, err);
    for (const char *at = buffer_slice(&text).data, *end = NULL; (end = strchr(at, '\n'));
         at = end + 1) {
        argv_add(&headers, "%.*s", (int)(end - at), at);
    }
    for (size_t i = 0; i < options->input_count && headers.count && status == OPTFLEET_OK; i++) {
        status = spare_program(outputs, options->inputs[i].path, &headers, err);
    }
    return status;
}

status_t outputs_compile(const outputs_t *outputs, optfleet_source_options_t options,
                         optfleet_source_t **source, err_t *err) {
    if (!outputs->any_exists) {
        return optfleet_source_new(&options, source, err);
    }
    int fd = memfd_create("headers", MFD_CLOEXEC);
    if (fd < 0) {
        return err_set(err, OPTFLEET_SYSTEM, "cannot list headers: %s", strerror(errno));
    }
    char listing[64];
    text_print(listing, sizeof listing, "/proc/%d/fd/%d", (int)getpid(), fd);
    SCOPED_ARGV cflags = {0};
    for (size_t i = 0; i < options.cflag_count; i++) {
        argv_add(&cflags, "%s", options.cflags[i]);
    }
    const char *const more[] = {"-sys-header-deps", "-header-include-file", listing};
    for (size_t i = 0; i < COUNT_OF(more); i++) {
        argv_add(&cflags, "-Xclang");
        argv_add(&cflags, "%s", more[i]);
    }
    options.cflags = (const char *const *)cflags.words;
    options.cflag_count = cflags.count;
    status_t status = optfleet_source_new(&options, source, err);
    status = status == OPTFLEET_OK ? spare_headers(outputs, &options, listing, err) : status;
    if (status != OPTFLEET_OK) {
        optfleet_source_destroy(source);
    }
    close(fd);
    return status;
}

void outputs_release(outputs_t *outputs) {
    table_destroy(&outputs->owners);
}
