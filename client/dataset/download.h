// HTTP and HTTPS, by libcurl. It is loaded when first needed: it brings some thirty libraries with
// it, and every broker, logger and trainer would pay for them at start.
#ifndef CLIENT_DATASET_DOWNLOAD_H
#define CLIENT_DATASET_DOWNLOAD_H

#include "client/dataset/job.h"

// Completes the file at `path`, going on from what it holds if the server allows that.
status_t download_file(install_job_t *job, const char *url, const char *path);

#endif
