// What the worker's tests share: one engine, and short ways from source text to a state.
#ifndef TESTS_C_WORKER_FIXTURE_H
#define TESTS_C_WORKER_FIXTURE_H

#include "common/base/table.h"
#include "common/os/process.h"
#include "tests/c/check.h"
#include "worker/step/load.h"

// Made on first use, and kept to the end of the process.
engine_t *fixture_engine(void);

// Runs a program that must succeed, releases `argv`, and returns the output.
buffer_t fixture_run(argv_t *argv, slice_t input);

// Bitcode of a C or C++ file as the client compiles it, or of C `text` if `path` is "-".
// `flag` is one more argument for clang, or null.
buffer_t fixture_compile(const char *path, slice_t text, const char *flag);

// Borrows both arguments.
blob_t fixture_source(const char *name, slice_t data);

// Bitcode or text IR that must load.
state_t *fixture_load(slice_t file);

void fixture_step(state_t **state, const char *pipeline);

// Saves the state, and borrows.
slice_t fixture_bitcode(state_t *state);

// A new string.
char *fixture_print(state_t *state);

const features_t *fixture_features(state_t *state);
void fixture_visit(state_t *state, status_t (*visit)(LLVMModuleRef, void *), void *context);

// The same state, parsed anew from its bitcode.
state_t *fixture_import(state_t *state);

// Whether `key` has always come with `value`. The table frees its values.
bool fixture_agrees(table_t *table, const digest_t *key, const digest_t *value);

static inline bool same_state(const state_t *a, const state_t *b) {
    return digest_equal(&a->id, &b->id);
}

#endif
