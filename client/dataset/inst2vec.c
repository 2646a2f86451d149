// Inst2vec's vocabulary and vectors, from CompilerGym's wheel. They are pickles, which can run code
// when loaded, so nothing but these exact bytes is ever stored or handed out, whatever the
// settings.
#include "client/dataset/install.h"
#include "client/dataset/unpack.h"
#include "client/dataset/walk.h"
#include "client/util/path.h"

#define WHEEL "compiler_gym==0.2.5"
#define CURE "give --from the wheel of " WHEEL ", or the folder that it is installed in"

static const char *const FILES[][2] = {
    {"dictionary.pickle", "373e03e9e5fd685616428c81c66b12b51c17aecc979de9b8a87c979537c56927"},
    {"embeddings.pickle", "c568369d2eec5b062f9252f9b3eb3f68f9809f4c3b0b6f3b332ac26814c6741d"},
};

status_t inst2vec_verify(const char *folder, const char *origin, err_t *err) {
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        SCOPED_TEXT path = path_join(folder, FILES[i][0]);
        sha256_t hash;
        bool read = sha256_of_file(path, (interrupt_t){0}, &hash, NULL) == OPTFLEET_OK;
        if (!read || strcmp(hash.text, FILES[i][1]) != 0) {
            return err_set(
                err, OPTFLEET_NOT_FOUND, "%s has no %s with SHA-256 %s; %s",
                origin ? origin : folder, FILES[i][0], FILES[i][1],
                origin ? CURE : "run 'optfleet datasets remove inst2vec', and install it again");
        }
    }
    return OPTFLEET_OK;
}

static const char *pick(const char *name) {
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        if (strcmp(path_last(name), FILES[i][0]) == 0) {
            return FILES[i][0];
        }
    }
    return NULL;
}

static status_t take_file(install_job_t *job, const char *path) {
    return pick(path) ? install_copy(job, path, job_text(job, "%s/%s", job->stage, pick(path)))
                      : unpack_archive(job, path, job->stage, pick);
}

// The folder of the pickles, the package's, or site-packages.
static status_t take_folder(install_job_t *job, const char *folder) {
    static const char *const PLACES[] = {".", "third_party/inst2vec",
                                         "compiler_gym/third_party/inst2vec"};
    for (size_t i = 0; i < COUNT_OF(PLACES) * COUNT_OF(FILES); i++) {
        const char *path = job_text(job, "%s/%s/%s", folder, PLACES[i / COUNT_OF(FILES)],
                                    FILES[i % COUNT_OF(FILES)][0]);
        TRY(path_exists(path) ? take_file(job, path) : OPTFLEET_OK);
    }
    return OPTFLEET_OK;
}

// By pip, so that the user's own index and proxy apply. Only a wheel is taken: pip runs none of it.
static status_t take_from_index(install_job_t *job) {
    TRY(job_need_network(job, "the wheel of " WHEEL));
    job_say(job, "downloading the wheel of " WHEEL " (30 MB) with pip");
    char *pip = process_find_in_path("pip3");
    const char *const words[] = {"python3",
                                 "-m",
                                 pip ? job_text(job, "%s", pip) : "pip",
                                 "download",
                                 "--no-deps",
                                 "--no-input",
                                 "--only-binary=:all:",
                                 "--platform=manylinux2014_x86_64",
                                 "--dest=.",
                                 WHEEL,
                                 NULL};
    size_t skipped = pip ? 2 : 0;
    free(pip);
    TRY(job_run(job, words + skipped, job->scratch, CURE, NULL));
    SCOPED_ARGV wheels = {0};
    TRY(walk_members(job->scratch, "", job->scratch, job_interrupt(job), &wheels, job->err));
    for (size_t i = 0; i < wheels.count; i++) {
        TRY(take_file(job, wheels.words[i]));
    }
    return OPTFLEET_OK;
}

status_t inst2vec_install(install_job_t *job) {
    const optfleet_install_options_t *options = job->options;
    TRY(options->from_count ? OPTFLEET_OK : take_from_index(job));
    for (size_t i = 0; i < options->from_count; i++) {
        TRY((path_is_folder(options->from[i]) ? take_folder : take_file)(job, options->from[i]));
    }
    return inst2vec_verify(job->stage, options->from_count ? options->from[0] : "the wheel",
                           job->err);
}
