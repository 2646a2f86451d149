// Datasets: named lists of programs. Included by <optfleet.h>, whose conventions apply.
// No call here needs a fleet. One thread at a time may use a dataset.
#ifndef OPTFLEET_DATASET_H
#define OPTFLEET_DATASET_H

#include <optfleet/status.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

typedef struct optfleet_dataset optfleet_dataset_t;

// Owned by the dataset, and valid until the next call on it. Later releases may add members.
typedef struct {
    const char *name;
    // "bundled", "generator", "built" (on this host), "published", "data" (which holds no
    // programs), "folder" or "compile_commands".
    const char *kind;
    const char *description;
    const char *license;
    const char *folder; // where its files are; null if it has none on this host
    uint64_t count;     // of programs: as published, or 0 if unknown, until it has been listed
    bool installed;
    bool borrowed; // the folder is CompilerGym's, and is only read
    bool runnable; // its programs have manifests
    bool deprecated;
} optfleet_dataset_info_t;

typedef struct {
    size_t size;
    const char *const *from; // archives, or folders that hold them; with any, nothing is downloaded
    size_t from_count;
    const char *mirror; // a URL under which the archives lie by name; default: $OPTFLEET_MIRROR
    bool quiet;         // no progress on stderr
    bool (*interrupt)(void *context); // as optfleet_interrupt_t
    void *interrupt_context;
} optfleet_install_options_t;

// The name of one of the named datasets. Null past the last index.
const char *optfleet_dataset_name(size_t index);

// `name` is a dataset's name, a folder, or a compile_commands.json. Reads and installs nothing.
optfleet_status_t optfleet_dataset_open(const char *name, optfleet_dataset_t **dataset,
                                        optfleet_error_t *error);

// Releases the object. The dataset's files stay.
void optfleet_dataset_destroy(optfleet_dataset_t **dataset);

// Describes the dataset as it is now.
const optfleet_dataset_info_t *optfleet_dataset_info(optfleet_dataset_t *dataset);

// Downloads or builds the dataset, unless that is done already. It waits for another process that
// is doing the same, and can be repeated after a failure or a crash.
optfleet_status_t optfleet_dataset_install(optfleet_dataset_t *dataset,
                                           const optfleet_install_options_t *options,
                                           optfleet_error_t *error);

// Deletes what an install made, under the same rules.
optfleet_status_t optfleet_dataset_remove(optfleet_dataset_t *dataset,
                                          const optfleet_install_options_t *options,
                                          optfleet_error_t *error);

// Finds the programs, once. A published dataset is installed first if need be.
optfleet_status_t optfleet_dataset_list(optfleet_dataset_t *dataset,
                                        const optfleet_install_options_t *options, uint64_t *count,
                                        optfleet_error_t *error);

// A listed program's path or URI, valid until the next call. Null past the last index. The order
// is that of the names' bytes, or of a generator's seeds.
const char *optfleet_dataset_program(optfleet_dataset_t *dataset, uint64_t index);

// The index at `position` in a seeded shuffle of 0 to `count` - 1, or `count` past its end. It
// takes no memory, and is the same on every host and in every release. A sample is the first
// positions.
uint64_t optfleet_dataset_shuffle(uint64_t count, uint64_t seed, uint64_t position);

// The folder of an installed dataset, which the caller releases with free(). That of "inst2vec"
// holds dictionary.pickle and embeddings.pickle, whose hashes each call checks again.
optfleet_status_t optfleet_dataset_folder(const char *name, char **folder, optfleet_error_t *error);

// The URI, for the caller to free(), of what a gcc or clang command compiles when run from here.
char *optfleet_command_uri(const char *const *words, size_t count);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
