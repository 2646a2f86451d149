// debian-v0. The recipes in share/optfleet/debian-v0 are manifests whose sources lie in the
// unpacked packages. Each is compiled once, here, and replaced by a manifest that names the
// bitcode.
#include "client/dataset/apt.h"
#include "client/dataset/install.h"
#include "client/dataset/samples.h"
#include "client/dataset/unpack.h"
#include "client/dataset/walk.h"
#include "client/program/source.h"
#include "client/util/home.h"
#include "client/util/path.h"
#include "common/os/file.h"

static const char *const PACKAGES[] = {"bzip2", "libgsm", "libjpeg-turbo", "lua5.4", "zlib", NULL};

// A tarball's top folder carries its version.
static const char *below_top(const char *name) {
    const char *slash = strchr(name, '/');
    return slash ? slash + 1 : NULL;
}

static status_t unpack_package(install_job_t *job, const char *package, const argv_t *files) {
    for (size_t i = 0; i < files->count; i++) {
        const char *version = path_after(path_last(files->words[i]), job_text(job, "%s_", package));
        if (version && strstr(version, ".orig.tar.") && !text_ends_with(version, ".asc")) {
            return unpack_archive(job, files->words[i], job_text(job, "%s/%s", job->stage, package),
                                  below_top);
        }
    }
    return err_set(job->err, OPTFLEET_NOT_FOUND,
                   "%s needs %s_VERSION.orig.tar.*; get it with 'apt-get source --download-only "
                   "%s', and give its folder to --from",
                   job->entry->name, package, package);
}

static status_t add_files(install_job_t *job, const char *path, argv_t *files) {
    if (path_is_folder(path)) {
        return walk_members(path, "", path, job_interrupt(job), files, job->err);
    }
    argv_add(files, "%s", path);
    return OPTFLEET_OK;
}

static status_t unpack_packages(install_job_t *job, argv_t *files) {
    if (job->options->from_count == 0) {
        const char *folder = job_text(job, "%s/packages", job->scratch);
        TRY(apt_fetch(job, PACKAGES, folder));
        TRY(add_files(job, folder, files));
    }
    for (size_t i = 0; i < job->options->from_count; i++) {
        TRY(add_files(job, job->options->from[i], files));
    }
    for (size_t i = 0; PACKAGES[i]; i++) {
        TRY(unpack_package(job, PACKAGES[i], files));
    }
    return OPTFLEET_OK;
}

static status_t write_bitcode(install_job_t *job, const optfleet_source_t *source, const char *name,
                              argv_t *written) {
    for (size_t i = 0; i < source->count; i++) {
        argv_add(written, "bitcode/%s/%s", name, source->ir_names[i]);
        const char *path = job_text(job, "%s/%s", job->stage, written->words[i]);
        TRY(file_make_parents(path, job->err));
        TRY(file_write(path, source->files[i].data, job->err));
    }
    return OPTFLEET_OK;
}

static status_t build(install_job_t *job, const char *recipe) {
    const char *name = job_text(job, "%.*s", (int)strcspn(recipe, "."), recipe);
    const char *path = job_text(job, "%s/%s", job->stage, recipe);
    optfleet_source_options_t options = {.interrupt = job->options->interrupt,
                                         .interrupt_context = job->options->interrupt_context};
    plan_t plan = {.interrupt = job_interrupt(job)};
    optfleet_source_t *source = NULL;
    job_say(job, "compiling %s", name);
    status_t status = plan_add_file(&plan, path, (slice_t){0}, job->err);
    status = status == OPTFLEET_OK ? source_from_plan(&plan, &options, &source, job->err) : status;
    plan_release(&plan);
    TRY(status);
    SCOPED_ARGV written = {0};
    SCOPED_BUFFER text = {0};
    status = write_bitcode(job, source, name, &written);
    manifest_print_list(&text, "sources", &written);
    buffer_append_text(&text, source->manifest->text.data);
    status = status == OPTFLEET_OK ? file_write(path, buffer_slice(&text), job->err) : status;
    optfleet_source_destroy(&source);
    return status;
}

static status_t follow_recipes(install_job_t *job, const char *folder, argv_t *names) {
    TRY(walk_members(folder, "", "", job_interrupt(job), names, job->err));
    for (size_t i = 0; i < names->count; i++) {
        TRY(install_copy(job, job_text(job, "%s%s", folder, names->words[i]),
                         job_text(job, "%s%s", job->stage, names->words[i])));
    }
    TRY(samples_write(job->stage, job->err));
    for (size_t i = 0; i < names->count; i++) {
        TRY(text_ends_with(names->words[i], ".toml") ? build(job, names->words[i] + 1)
                                                     : OPTFLEET_OK);
    }
    return OPTFLEET_OK;
}

status_t debian_install(install_job_t *job) {
    char *recipes = home_find("share/optfleet/debian-v0");
    if (!recipes) {
        return err_set(job->err, OPTFLEET_NOT_FOUND,
                       "debian-v0's recipes are not here; set OPTFLEET_HOME to the install prefix");
    }
    SCOPED_ARGV files = {0};
    status_t status = unpack_packages(job, &files);
    argv_release(&files);
    status = status == OPTFLEET_OK ? follow_recipes(job, recipes, &files) : status;
    free(recipes);
    return status;
}
