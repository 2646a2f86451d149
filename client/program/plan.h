// What a program is made of, before anything is compiled: its files, and perhaps a manifest.
#ifndef CLIENT_PROGRAM_PLAN_H
#define CLIENT_PROGRAM_PLAN_H

#include "client/program/manifest.h"

typedef struct {
    const char *path;
    const char *folder;   // that the path and flags are relative to; null: the current one
    const char *language; // clang's name for it; null: by the suffix
    slice_t data;         // if present, the content
    char *const *cflags;
    size_t cflag_count;
    bool foreign; // the flags were written for another compiler, so clang may not know them all
    bool to_small_object; // compile it with -Oz to machine code, and not to unoptimised IR
    bool in_dataset;      // a member of a named dataset, whose files do not change
} unit_t;

// The user's own files behind a program, for telling when it has changed. Headers are not among
// them: clang names those relative to one of the `folders`, where "" is the current one.
typedef struct {
    argv_t files;
    argv_t folders;
} plan_files_t;

// All zeroes is an empty plan.
typedef struct {
    arena_t arena;
    unit_t *units;
    size_t count;
    size_t capacity;
    manifest_t *manifest;
    argv_t files_read;   // to make the plan: manifests, compilation databases and response files
    unsigned llvm_major; // of the workers; 0 if unknown
    interrupt_t interrupt;
    bool at_o1; // the caller's flags ask for that, which a generator must be told
} plan_t;

// Copies the unit, with all that it points to.
void plan_add(plan_t *plan, unit_t unit);

// Adds a source, an IR file or a manifest. `data`, if present, is its content.
status_t plan_add_file(plan_t *plan, const char *path, slice_t data, err_t *err);

// Fails if the plan has one already.
status_t plan_set_manifest(plan_t *plan, manifest_t **manifest, err_t *err);

// Adds what the plan has so far, which may be part of a program that was not found.
void plan_list_files(const plan_t *plan, plan_files_t *list);

void plan_release(plan_t *plan);

bool plan_is_manifest(const char *path);

// True for the name of a source or IR file. `language` is then clang's name for it, or null for IR.
bool plan_knows_suffix(const char *path, const char **language);

#endif
