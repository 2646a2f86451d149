// Where datasets are on this host.
//
// ROOT/NAME is a whole dataset or absent: an install builds it in ROOT/.NAME.work, while it holds
// ROOT/.NAME.lock, and then renames it. So a reader takes no lock, and a crash leaves nothing that
// looks installed. CompilerGym's folders are only ever read.
#ifndef CLIENT_DATASET_STORE_H
#define CLIENT_DATASET_STORE_H

#include "client/dataset/catalog.h"

// Each path is a new string.

// ROOT/ followed by the three texts.
status_t store_path(const char *before, const char *name, const char *after, char **path,
                    err_t *err);

// The dataset's folder, or null. `borrowed` may be null.
char *store_find(const entry_t *entry, bool *borrowed);

// The same, but an error that says how to install it.
status_t store_require(const entry_t *entry, char **folder, err_t *err);

// A file that CompilerGym has downloaded, or null.
char *store_find_download(const char *sha256);

// A variable of the environment; null if it is unset or empty.
const char *store_setting(const char *name);

// Creates a folder and those above it.
status_t store_make_folder(const char *path, err_t *err);

// Removes a file or a whole tree, and follows no link. One that is absent is no error.
status_t store_remove_tree(const char *path, err_t *err);

#endif
