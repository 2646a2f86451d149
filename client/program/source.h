// A program's IR files and manifest. Immutable and counted, so any thread and any fleet may share
// one.
#ifndef CLIENT_PROGRAM_SOURCE_H
#define CLIENT_PROGRAM_SOURCE_H

#include "client/program/plan.h"

#include <optfleet.h>
#include <stdatomic.h>

// A file that holds no IR, but asks the workers to generate some.
#define SOURCE_GENERATED_SUFFIX ".generated"

// The paths under which optfleet_source_file() gives a manifest and its inputs.
#define EXPORTED_MANIFEST "run://manifest"
#define EXPORTED_INPUT "run://inputs/"

struct optfleet_source {
    atomic_size_t references;
    arena_t arena; // holds all of the below but the manifest
    slice_t name;
    blob_t *files;
    const char **ir_names; // with the suffix of what each file now is, then the manifest's files
    size_t count;
    size_t bytes;
    manifest_t *manifest; // sealed; null unless the program is runnable
};

// Reads and compiles the plan's units, and takes its manifest.
status_t source_from_plan(plan_t *plan, const optfleet_source_options_t *options,
                          optfleet_source_t **source, err_t *err);

optfleet_source_t *source_retain(optfleet_source_t *source);

#endif
