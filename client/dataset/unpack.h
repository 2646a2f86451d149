// Tar and zip archives, by libarchive, which like libcurl is loaded when first needed.
//
// Only plain files and hard links to them are made, each under the target folder. Symbolic links
// and devices are left out, so no entry can lead another one elsewhere; owners and modes are not
// kept. An entry with an absolute name or a ".." fails the whole archive.
#ifndef CLIENT_DATASET_UNPACK_H
#define CLIENT_DATASET_UNPACK_H

#include "client/dataset/job.h"

// Gives an entry's name in the folder, or null to leave it out.
typedef const char *(*unpack_rename_t)(const char *name);

// `rename` may be null.
status_t unpack_archive(install_job_t *job, const char *archive, const char *folder,
                        unpack_rename_t rename);

#endif
