// Executables: code generation in this process, a link in the sandbox, and a cache of the files
// under a limit in bytes. States whose object code is equal share one.
#ifndef WORKER_RUN_BUILD_H
#define WORKER_RUN_BUILD_H

#include "common/env/sections.h"
#include "worker/observe/codegen.h"
#include "worker/run/sandbox.h"
#include "worker/run/workdir.h"

typedef struct builder builder_t;

// What an executable depends on. It has no padding, so it can be a key.
typedef struct {
    digest_t state;
    digest_t recipe;
    uint32_t codegen_level;
    uint32_t minsize;
    uint32_t sanitizer;
} build_key_t;

// Counted. The file goes with the last reference.
typedef struct {
    size_t references;
    digest_t id; // of its object code, recipe and sanitizer
    char *path;
    stamp_t stamp;
    sections_t sections;
} executable_t;

// Where and how a build is done.
typedef struct {
    sandbox_t *sandbox;
    workdir_t *workdir;
    const recipe_t *recipe;
    uint64_t memory_mb;
    interrupt_t interrupt;
} site_t;

builder_t *builder_new(codegen_t *codegen, size_t limit_bytes);
void builder_destroy(builder_t **builder);

// A new reference, or null.
executable_t *builder_find(builder_t *builder, const build_key_t *build_key);

// Fails with OPTFLEET_FAILED if the program is at fault. With `afresh`, it links even if it could
// reuse a file. Call it inside a stage.
status_t builder_build(builder_t *builder, const site_t *site, const build_key_t *build_key,
                       slice_t bitcode, bool afresh, executable_t **executable, err_t *err);

void executable_release(executable_t **executable);

#endif
