#include "client/dataset/job.h"

#include "client/dataset/store.h"
#include "common/os/clock.h"
#include "common/os/diag.h"
#include "common/os/file.h"

#include <dlfcn.h>
#include <errno.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

enum { TOOL_LIMIT_MS = 1800000 };

status_t job_check(const install_job_t *job) {
    return interrupt_asked(job_interrupt(job))
               ? err_set(job->err, OPTFLEET_INTERRUPTED,
                         "interrupted while working on %s; the same command takes it up again",
                         job->entry->name)
               : OPTFLEET_OK;
}

status_t job_need_network(const install_job_t *job, const char *what) {
    const char *offline = store_setting("OPTFLEET_OFFLINE");
    if (!offline || strcmp(offline, "0") == 0) {
        return OPTFLEET_OK;
    }
    return err_set(job->err, OPTFLEET_NOT_FOUND,
                   "%s is not installed, and OPTFLEET_OFFLINE is set; fetch %s elsewhere, and run "
                   "'optfleet datasets install %s --from PATH'",
                   job->entry->name, what, job->entry->name);
}

static const char *keep(install_job_t *job, const char *format, va_list arguments) {
    SCOPED_TEXT text = text_vformat(format, arguments);
    return arena_copy(&job->arena, slice_of(text)).data;
}

const char *job_text(install_job_t *job, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = keep(job, format, arguments);
    va_end(arguments);
    return text;
}

void job_say(install_job_t *job, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = keep(job, format, arguments);
    va_end(arguments);
    progress_erase(&job->progress);
    job->progress.next_ms = 0;
    if (!job->options->quiet && *text) {
        diag("datasets", "%s: %s", job->entry->name, text);
    }
}

void job_show(install_job_t *job, const char *verb, uint64_t done, uint64_t total) {
    job->progress.quiet = job->options->quiet;
    char share[48] = "";
    if (total > 0) {
        text_print(share, sizeof share, " of %.1f MB (%.0f%%)", (double)total / 1e6,
                   100.0 * (double)done / (double)total);
    }
    progress_show(&job->progress, "optfleet datasets: %s: %s %.1f MB%s", job->entry->name, verb,
                  (double)done / 1e6, share);
}

// The first line that reports an error in the manner of apt or pip, or else the first line.
static slice_t complaint_of(const char *errors) {
    const char *at = strstr(errors, "E: ");
    at = at ? at : strstr(errors, "ERROR: ");
    at = at ? at : errors + strspn(errors, "\n");
    return slice_head((slice_t){at, strcspn(at, "\n")}, 400);
}

status_t job_run(install_job_t *job, const char *const *words, const char *folder, const char *cure,
                 const char **output) {
    SCOPED_ARGV argv = {0};
    for (size_t i = 0; words[i]; i++) {
        argv_add(&argv, "%s", words[i]);
    }
    SCOPED_RUN run = {
        .timeout_ms = TOOL_LIMIT_MS, .interrupt = job_interrupt(job), .folder = folder};
    err_t cause;
    status_t status = process_run(&argv, &run, &cause);
    if (status == OPTFLEET_OK && run.wait_status != 0) {
        status = err_set(&cause, OPTFLEET_UNAVAILABLE, "%s failed: %.*s", words[0],
                         SLICE_ARGS(complaint_of(buffer_slice(&run.errors).data)));
    }
    if (status != OPTFLEET_OK) {
        err_format(job->err, status, "cannot install %s: %s; %s", job->entry->name, cause.message,
                   status == OPTFLEET_INTERRUPTED ? "run the same command again" : cure);
    }
    if (output) {
        *output = arena_copy(&job->arena, buffer_slice(&run.output)).data;
    }
    return status;
}

status_t job_load_library(const install_job_t *job, const char *const *libraries,
                          const char *package, const char *const *names, void *functions) {
    void *library = NULL;
    for (size_t i = 0; libraries[i] && !library; i++) {
        library = dlopen(libraries[i], RTLD_NOW | RTLD_LOCAL);
    }
    for (size_t i = 0; names[i]; i++) {
        void *function = library ? dlsym(library, names[i]) : NULL;
        if (!function) {
            return err_set(job->err, OPTFLEET_NOT_FOUND,
                           "installing %s needs %s, which did not load (%s); install %s",
                           job->entry->name, libraries[0], dlerror(), package);
        }
        memcpy((char *)functions + i * sizeof function, &function, sizeof function);
    }
    return OPTFLEET_OK;
}

status_t sha256_of_file(const char *path, interrupt_t interrupt, sha256_t *hash, err_t *err) {
    FILE *file = fopen(path, "rbe");
    if (!file) {
        return err_set(err, OPTFLEET_NOT_FOUND, "cannot read %s: %s", path, strerror(errno));
    }
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    unsigned char *chunk = memory_new(MIB, 1);
    status_t status = OPTFLEET_OK;
    for (size_t size = MIB; size == MIB && status == OPTFLEET_OK;) {
        size = fread(chunk, 1, MIB, file);
        if (ferror(file)) {
            status = err_set(err, OPTFLEET_SYSTEM, "cannot read %s: %s", path, strerror(errno));
        } else if (interrupt_asked(interrupt)) {
            status = err_set(err, OPTFLEET_INTERRUPTED, "interrupted");
        }
        crypto_hash_sha256_update(&state, chunk, size);
    }
    crypto_hash_sha256_final(&state, chunk);
    sodium_bin2hex(hash->text, sizeof hash->text, chunk, crypto_hash_sha256_BYTES);
    free(chunk);
    (void)fclose(file);
    return status;
}
