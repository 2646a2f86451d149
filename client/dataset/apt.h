// Upstream tarballs of source packages, by an apt-get that keeps all of its state in the job's
// scratch folder. The mirror, keys and proxy are the system's, which is read and never changed.
#ifndef CLIENT_DATASET_APT_H
#define CLIENT_DATASET_APT_H

#include "client/dataset/job.h"

// Downloads into `folder`. A null ends `packages`.
status_t apt_fetch(install_job_t *job, const char *const *packages, const char *folder);

#endif
