// One install in progress, as its steps see it.
#ifndef CLIENT_DATASET_JOB_H
#define CLIENT_DATASET_JOB_H

#include "client/dataset/catalog.h"
#include "common/os/process.h"
#include "common/os/progress.h"

#include <optfleet.h>

typedef struct {
    const entry_t *entry;
    const optfleet_install_options_t *options;
    arena_t arena;
    const char *stage;     // empty at first; becomes the dataset's folder
    const char *scratch;   // empty at first; removed afterwards
    const char *downloads; // kept after a failure, so that the next try goes on from there
    progress_line_t progress;
    err_t *err;
} install_job_t;

static inline interrupt_t job_interrupt(const install_job_t *job) {
    return (interrupt_t){job->options->interrupt, job->options->interrupt_context};
}

// Fails if the caller wants to stop.
status_t job_check(const install_job_t *job);

// Fails if $OPTFLEET_OFFLINE forbids fetching `what`.
status_t job_need_network(const install_job_t *job, const char *what);

// Text that lasts as long as the job.
const char *job_text(install_job_t *job, const char *format, ...) PRINTF_LIKE(2);

// A line of progress on stderr.
void job_say(install_job_t *job, const char *format, ...) PRINTF_LIKE(2);

// A count of bytes, shown every so often. `total` is 0 if unknown.
void job_show(install_job_t *job, const char *verb, uint64_t done, uint64_t total);

// Runs a tool, given by words that a null ends. A failure quotes the tool, and ends with `cure`.
// `output` may be null.
status_t job_run(install_job_t *job, const char *const *words, const char *folder, const char *cure,
                 const char **output);

// Loads a shared library for good, and fills a struct of function pointers from `names`.
status_t job_load_library(const install_job_t *job, const char *const *libraries,
                          const char *package, const char *const *names, void *functions);

typedef struct {
    char text[65];
} sha256_t;

status_t sha256_of_file(const char *path, interrupt_t interrupt, sha256_t *hash, err_t *err);

#endif
