// Random programs, made on the worker by Csmith and llvm-stress.
//
// The tools are children of the job and are killed when it ends, so the load's time limit covers
// them. They leave no files.
#ifndef WORKER_GENERATE_GENERATE_H
#define WORKER_GENERATE_GENERATE_H

#include "common/base/digest.h"
#include "common/base/memory.h"
#include "common/env/generator.h"

static inline bool generate_is_request(slice_t source) {
    return slice_starts_with(source, GENERATOR_MARK);
}

// Appends bitcode or text IR. Every failure is OPTFLEET_BAD_PROGRAM.
status_t generate_ir(slice_t request, buffer_t *ir, err_t *err);

// A digest of the sizes and times of the programs that generate_ir() would run.
digest_t generate_tools_id(void);

#endif
