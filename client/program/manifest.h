// What makes a program runnable: how to link it, what to give it, and what to compare afterwards.
// A source holds one as source->manifest, complete and immutable; null means not runnable.
#ifndef CLIENT_PROGRAM_MANIFEST_H
#define CLIENT_PROGRAM_MANIFEST_H

#include "common/os/process.h"
#include "common/wire/message.h"

// The built program, in the run's folder. Setup and check commands may call it as ./a.out.
#define MANIFEST_PROGRAM "a.out"

enum { MANIFEST_MAX_INPUTS = 1024, MANIFEST_DEFAULT_TIMEOUT_MS = 60000 };
#define MANIFEST_MAX_TEXT_BYTES MIB
#define MANIFEST_MAX_INPUT_BYTES (128 * MIB) // of all inputs together

// Each is a program and its arguments, for exec and not for a shell. None is empty.
typedef struct {
    argv_t *at;
    size_t count;
} commands_t;

// Names of inputs and outputs pass path_is_inside(), and may have folders in them.
typedef struct {
    argv_t sources; // these two are used up by compiling, and are no part of `text` or `id`
    argv_t cflags;
    argv_t paths; // that the inputs were read from; nor are these

    argv_t ldflags;
    argv_t args;
    argv_t outputs;
    argv_t env;       // "NAME=value"
    char *stdin_name; // one of the inputs; null for empty input
    commands_t setup;
    commands_t check;
    uint64_t timeout_ms;
    bool ignore_stdout;
    blob_t *inputs; // by their names in the run's folder; each id is the digest of the data
    size_t input_count;
    size_t input_bytes;

    // Set by manifest_seal().
    buffer_t text;   // the above as TOML, the same however the user wrote it
    digest_t id;     // of `text` and the inputs' content
    buffer_t recipe; // what workers read
    blob_t *files;   // that, and then the inputs
} manifest_t;

// One that runs the program without arguments.
manifest_t *manifest_new(void);
void manifest_destroy(manifest_t **manifest);

// Reads the inputs from `folder`, and checks that the sources are there. With a null `folder`,
// `text` is a sealed manifest's, and the inputs' content comes by manifest_fill().
status_t manifest_parse(slice_t text, const char *path, const char *folder, manifest_t **manifest,
                        err_t *err);

// Gives the input `name` its content, once.
status_t manifest_fill(manifest_t *manifest, const char *name, slice_t data, err_t *err);

// Fails if an input has no content.
status_t manifest_seal(manifest_t *manifest, err_t *err);

// Appends the line: key = ["word", ...]
void manifest_print_list(buffer_t *out, const char *key, const argv_t *words);

#endif
