// A manifest as it travels: one blob whose digest names it, and with it the content of its inputs.
//
// The blob is a run of entries, each "KEY VALUE" and a NUL. docs/reference/protocol.md lists
// the keys.
#ifndef COMMON_ENV_RECIPE_H
#define COMMON_ENV_RECIPE_H

#include "common/os/process.h"
#include "common/wire/message.h"

#define RECIPE_PROGRAM "a.out"

typedef ARRAY_OF(argv_t) script_t;

// All zeroes is an empty one.
typedef struct {
    digest_t id;
    argv_t ldflags;
    argv_t command; // the program and its arguments
    argv_t outputs;
    argv_t env;
    const char *stdin_name;
    script_t setup;
    script_t check;
    uint64_t timeout_ms;
    bool ignore_stdout;
    ARRAY_OF(blob_t) inputs; // names end in a NUL
    arena_t arena;
    size_t bytes;
} recipe_t;

void recipe_write(buffer_t *blob, const char *key, const char *value);

// `files` are the blob and then its inputs, in its order. Copies them, and checks every id and
// name. The caller releases `recipe`, also after a failure.
status_t recipe_read(const digest_t *id, const blob_t *files, size_t count, recipe_t *recipe,
                     err_t *err);
void recipe_release(recipe_t *recipe);

// Fails if a field is out of its range, or one that the mode needs is absent.
status_t order_check(const order_t *order, err_t *err);

#endif
