// The folder that a program runs in. It is kept between runs, so that only the inputs which a
// program has touched need writing again.
#ifndef WORKER_RUN_WORKDIR_H
#define WORKER_RUN_WORKDIR_H

#include "common/env/recipe.h"

// Enough of a file's status to see that it has been written to, replaced or removed.
typedef struct {
    uint64_t inode;
    int64_t bytes;
    int64_t written_ns;
    uint64_t mode;
} stamp_t;

// All zeroes is a working folder that nothing is known of.
typedef struct {
    digest_t recipe;
    stamp_t *written; // of each input
    stamp_t *set_up;  // of each input, as the setup commands left it
    size_t count;
} workdir_t;

// All zeroes if there is no such file.
stamp_t stamp_of(const char *path);

static inline bool stamp_equal(stamp_t a, stamp_t b) {
    return memcmp(&a, &b, sizeof a) == 0;
}

// Makes a file that must not exist yet.
status_t workdir_write(const char *path, slice_t data, err_t *err);

// Leaves the recipe's inputs in `folder`, and nothing else.
status_t workdir_lay(workdir_t *workdir, const char *folder, const recipe_t *recipe, err_t *err);

// Notes the inputs as they are now, and tells later whether they still are.
void workdir_note_inputs(workdir_t *workdir, const char *folder, const recipe_t *recipe);
bool workdir_is_disturbed(const workdir_t *workdir, const char *folder, const recipe_t *recipe);

// Makes `executable` the folder's a.out.
status_t workdir_install(const char *folder, const char *executable, err_t *err);

// Opens an output file to read, through no link. Returns -1 if there is none.
int workdir_open_output(const char *folder, const char *name);

// So that a run which writes nothing cannot pass on what the last one wrote.
void workdir_remove_outputs(const char *folder, const recipe_t *recipe);

void workdir_release(workdir_t *workdir);

#endif
