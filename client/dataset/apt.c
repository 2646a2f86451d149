#include "client/dataset/apt.h"

#include "client/dataset/store.h"
#include "client/util/path.h"
#include "common/os/file.h"

#include <strings.h>

enum { MOST_WORDS = 40 };

#define CURE                                                                                       \
    "on another host, run 'apt-get source --download-only' for %s, and give that folder to --from"

typedef struct {
    install_job_t *job;
    const char *cure;
    const char *system; // "debian" or "ubuntu"
    const char *codename;
    const char *mirror;
    const char *release;
} apt_t;

static const char *release_field(install_job_t *job, const char *text, const char *key) {
    const char *at = strstr(text, job_text(job, "\n%s=", key));
    if (!at) {
        return NULL;
    }
    at += strlen(key) + 2;
    at += *at == '"';
    return job_text(job, "%.*s", (int)strcspn(at, "\"\n"), at);
}

// Ubuntu's derivatives name the release that they build on.
static void identify_system(apt_t *apt) {
    SCOPED_BUFFER text = {0};
    buffer_append_text(&text, "\n");
    (void)file_read("/etc/os-release", MIB, &text, NULL);
    const char *ubuntu = release_field(apt->job, text.data, "UBUNTU_CODENAME");
    apt->system = ubuntu ? "ubuntu" : "debian";
    apt->codename = ubuntu ? ubuntu : release_field(apt->job, text.data, "VERSION_CODENAME");
}

// A line is "ORIGIN|RELEASE|URI". Before the first 'apt-get update', apt knows no origins.
static void choose_mirror(apt_t *apt, const char *lines, bool by_origin) {
    char *rest = NULL;
    for (char *line = strtok_r((char *)lines, "\n", &rest); line && !apt->mirror;
         line = strtok_r(NULL, "\n", &rest)) {
        const char *origin = strsep(&line, "|");
        const char *release = strsep(&line, "|");
        bool fits =
            line && (by_origin ? strcasecmp(origin, apt->system) == 0 && !strchr(release, '-')
                               : apt->codename && strcmp(release, apt->codename) == 0);
        if (fits && !path_after(line, "cdrom:")) {
            apt->mirror = line;
            apt->release = release;
        }
    }
}

static status_t find_mirror(apt_t *apt) {
    identify_system(apt);
    for (int pass = 0; pass < 2 && !apt->mirror; pass++) {
        const char *const words[] = {"apt-get",
                                     "indextargets",
                                     "--format",
                                     "$(ORIGIN)|$(RELEASE)|$(REPO_URI)",
                                     "Component: main",
                                     pass ? "--no-release-info" : NULL,
                                     NULL};
        const char *lines = NULL;
        TRY(job_run(apt->job, words, NULL, apt->cure, &lines));
        choose_mirror(apt, lines, pass == 0);
    }
    return apt->mirror ? OPTFLEET_OK
                       : err_set(apt->job->err, OPTFLEET_NOT_FOUND,
                                 "apt's sources name no Debian or Ubuntu mirror; %s", apt->cure);
}

static status_t prepare_state(const apt_t *apt) {
    install_job_t *job = apt->job;
    const char *keyring = job_text(job, "/usr/share/keyrings/%s-archive-keyring.gpg", apt->system);
    const char *source =
        job_text(job, "deb-src %s%s %s main%s\n",
                 path_exists(keyring) ? job_text(job, "[signed-by=%s] ", keyring) : "", apt->mirror,
                 apt->release, strcmp(apt->system, "ubuntu") == 0 ? " universe" : "");
    TRY(store_make_folder(job_text(job, "%s/lists/partial", job->scratch), job->err));
    TRY(store_make_folder(job_text(job, "%s/cache", job->scratch), job->err));
    TRY(file_write(job_text(job, "%s/sources.list", job->scratch), slice_of(source), job->err));
    // The system's hooks would clean its cache, or tell its services of an update.
    return file_write(job_text(job, "%s/apt.conf", job->scratch),
                      slice_of("#clear APT::Update;\nAPT::Update::Error-Mode \"any\";\n"),
                      job->err);
}

static status_t run_privately(const apt_t *apt, const char *command, const char *const *operands,
                              const char *folder) {
    install_job_t *job = apt->job;
    const char *words[MOST_WORDS] = {
        "apt-get",
        job_text(job, "-c%s/apt.conf", job->scratch),
        job_text(job, "-oDir::Etc::sourcelist=%s/sources.list", job->scratch),
        job_text(job, "-oDir::State::lists=%s/lists", job->scratch),
        job_text(job, "-oDir::Cache=%s/cache", job->scratch),
        "-oDir::Etc::sourceparts=-",
        "-oDir::State::status=/dev/null",
        "-oAPT::Default-Release=",
        "-oAPT::Get::Download-Only=true",
        "-oAPT::Get::Only-Source=true",
        "-oAPT::Get::Tar-Only=true",
        command,
    };
    size_t count = 0;
    while (words[count]) {
        count++;
    }
    for (size_t i = 0; operands && operands[i]; i++) {
        INVARIANT(count + 1 < MOST_WORDS);
        words[count++] = operands[i];
    }
    return job_run(job, words, folder, apt->cure, NULL);
}

status_t apt_fetch(install_job_t *job, const char *const *packages, const char *folder) {
    const char *names = packages[0];
    for (size_t i = 1; packages[i]; i++) {
        names = job_text(job, "%s %s", names, packages[i]);
    }
    apt_t apt = {job, job_text(job, CURE, names)};
    TRY(job_need_network(job, job_text(job, "the source packages %s", names)));
    TRY(find_mirror(&apt));
    TRY(prepare_state(&apt));
    job_say(job, "downloading the index of %s's source packages", apt.release);
    TRY(run_privately(&apt, "update", NULL, NULL));
    job_say(job, "downloading %s", names);
    TRY(store_make_folder(folder, job->err));
    return run_privately(&apt, "source", packages, folder);
}
