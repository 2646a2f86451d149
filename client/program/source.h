// A program's IR files. Immutable and counted, so any thread and any fleet may share one.
#ifndef CLIENT_PROGRAM_SOURCE_H
#define CLIENT_PROGRAM_SOURCE_H

#include "common/wire/message.h"

#include <optfleet.h>
#include <stdatomic.h>

struct optfleet_source {
    atomic_size_t references;
    arena_t arena; // holds all of the below
    slice_t name;
    blob_t *files;
    const char **ir_names; // with the suffix of what each file now is
    size_t count;
    size_t bytes;
};

optfleet_source_t *source_retain(optfleet_source_t *source);

#endif
