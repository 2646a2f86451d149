// Installing and removing, under the rules of store.h.
#ifndef CLIENT_DATASET_INSTALL_H
#define CLIENT_DATASET_INSTALL_H

#include "client/dataset/job.h"

status_t install_dataset(const entry_t *entry, const optfleet_install_options_t *options,
                         err_t *err);
status_t install_undo(const entry_t *entry, const optfleet_install_options_t *options, err_t *err);

// The folder of the dataset's programs, as a new string. A published one is installed if need be.
status_t install_for_use(const entry_t *entry, const optfleet_install_options_t *options,
                         char **folder, err_t *err);

// Each fills the job's stage.
status_t published_install(install_job_t *job);
status_t debian_install(install_job_t *job);
status_t inst2vec_install(install_job_t *job);

// Fails unless the folder holds exactly the files that CompilerGym published.
status_t inst2vec_verify(const char *folder, const char *origin, err_t *err);

// Copies a small file, and makes the folders above `to`.
status_t install_copy(const install_job_t *job, const char *from, const char *to);

#endif
