// CompilerGym's datasets. Nothing is unpacked before its SHA-256 has been checked.
#include "client/dataset/download.h"
#include "client/dataset/install.h"
#include "client/dataset/store.h"
#include "client/dataset/unpack.h"
#include "client/util/path.h"
#include "common/os/file.h"

#include <strings.h>
#include <unistd.h>

enum { HASH_DIGITS = sizeof(sha256_t) - 1 };

typedef struct {
    const char *url;
    const char *name;
    sha256_t wanted;
    sha256_t found; // of the file last looked at
    const char *path;
} archive_t;

// $OPTFLEET_CHECKSUMS names the output of sha256sum, for a site that has packed archives anew.
static status_t choose_hash(install_job_t *job, const download_t *download, archive_t *archive) {
    text_print(archive->wanted.text, sizeof archive->wanted.text, "%s", download->sha256);
    const char *path = store_setting("OPTFLEET_CHECKSUMS");
    SCOPED_BUFFER sums = {0};
    status_t status = path ? file_read(path, MIB, &sums, job->err) : OPTFLEET_OK;
    char *rest = NULL;
    for (char *line = sums.data ? strtok_r(sums.data, "\r\n", &rest) : NULL; line;
         line = strtok_r(NULL, "\r\n", &rest)) {
        line = (char *)slice_skip_bom(slice_of(line)).data;
        const char *name = line + strcspn(line, " \t");
        if (name - line == HASH_DIGITS &&
            strcmp(path_last(name + strspn(name, " \t*")), archive->name) == 0) {
            memcpy(archive->wanted.text, line, HASH_DIGITS);
        }
    }
    return status;
}

// Takes the file at `path` if there is one and it is the right one.
static status_t consider(install_job_t *job, archive_t *archive, const char *path) {
    if (!archive->path && path && path_exists(path)) {
        TRY(sha256_of_file(path, job_interrupt(job), &archive->found, job->err));
        if (strcasecmp(archive->found.text, archive->wanted.text) == 0) {
            archive->path = job_text(job, "%s", path);
        }
    }
    return OPTFLEET_OK;
}

static status_t take_given(install_job_t *job, archive_t *archive) {
    for (size_t i = 0; i < job->options->from_count; i++) {
        const char *from = job->options->from[i];
        TRY(consider(job, archive,
                     path_is_folder(from) ? job_text(job, "%s/%s", from, archive->name) : from));
    }
    if (archive->path) {
        return OPTFLEET_OK;
    }
    return err_set(
        job->err, OPTFLEET_NOT_FOUND,
        "%s needs %s, with SHA-256 %s, and --from gives no such file%s%s; fetch it from %s",
        job->entry->name, archive->name, archive->wanted.text,
        archive->found.text[0] ? ", but one with " : "", archive->found.text, archive->url);
}

static status_t choose_url(install_job_t *job, const archive_t *archive, const char **url) {
    const char *mirror = job->options->mirror;
    mirror = mirror ? mirror : store_setting("OPTFLEET_MIRROR");
    if (!mirror) {
        *url = archive->url;
        return job_need_network(job, archive->url);
    }
    if (!path_after(mirror, "http://") && !path_after(mirror, "https://")) {
        return err_set(job->err, OPTFLEET_BAD_ARGUMENT,
                       "a mirror starts with http:// or https://; for a folder, use --from");
    }
    *url = job_text(job, "%s%s%s", mirror, text_ends_with(mirror, "/") ? "" : "/", archive->name);
    return OPTFLEET_OK;
}

static status_t fetch(install_job_t *job, archive_t *archive) {
    const char *path = job_text(job, "%s/%s", job->downloads, archive->name);
    const char *url = NULL;
    TRY(consider(job, archive, path));
    TRY(archive->path ? OPTFLEET_OK : choose_url(job, archive, &url));
    TRY(store_make_folder(job->downloads, job->err));
    // What an earlier try left may be the start of another file, so that earns a second try.
    for (int tries = path_exists(path) ? 2 : 1; tries > 0 && !archive->path; tries--) {
        TRY(download_file(job, url, path));
        TRY(consider(job, archive, path));
        if (!archive->path) {
            unlink(path);
        }
    }
    if (archive->path) {
        return OPTFLEET_OK;
    }
    return err_set(job->err, OPTFLEET_UNAVAILABLE,
                   "the download of %s has SHA-256 %s, not %s, and was discarded; try again, or "
                   "set OPTFLEET_MIRROR to another host",
                   archive->name, archive->found.text, archive->wanted.text);
}

static status_t obtain(install_job_t *job, const download_t *download, archive_t *archive) {
    *archive = (archive_t){download->url, path_last(download->url)};
    TRY(choose_hash(job, download, archive));
    if (job->options->from_count > 0) {
        return take_given(job, archive);
    }
    SCOPED_TEXT theirs = store_find_download(archive->wanted.text);
    status_t status = consider(job, archive, theirs);
    return status != OPTFLEET_OK || archive->path ? status : fetch(job, archive);
}

status_t published_install(install_job_t *job) {
    const entry_t *entry = job->entry;
    archive_t archives[MOST_DOWNLOADS] = {0};
    for (size_t i = 0; i < MOST_DOWNLOADS && entry->downloads[i].url; i++) {
        TRY(obtain(job, &entry->downloads[i], &archives[i]));
    }
    for (size_t i = 0; i < MOST_DOWNLOADS && archives[i].path; i++) {
        const char *target = job_text(job, "%s/%s", job->stage, entry->downloads[i].target);
        TRY(entry->downloads[i].plain ? install_copy(job, archives[i].path, target)
                                      : unpack_archive(job, archives[i].path, target, NULL));
    }
    if (!path_is_folder(job_text(job, "%s/%s", job->stage, entry->prefix))) {
        return err_set(job->err, OPTFLEET_BAD_PROGRAM,
                       "%s has no folder %s; pack it as the published archive is packed",
                       archives[0].name, strchr(entry->prefix, '/') + 1);
    }
    return OPTFLEET_OK;
}
