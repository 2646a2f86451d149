// The syntax of LLVM pipeline strings, checked without LLVM. Whether a pass exists, only a worker
// can say.
#ifndef COMMON_ENV_PIPELINE_H
#define COMMON_ENV_PIPELINE_H

#include "common/base/memory.h"

enum { PIPELINE_MAX_BYTES = 32768, PIPELINE_MAX_DEPTH = 32 };

// One pass or adaptor: "loop-unroll<O3>" has the name "loop-unroll" and the parameters "<O3>".
typedef struct {
    slice_t name;
    slice_t parameters;
} pass_t;

// Reads the next pass at or after `*at`, and moves `at` past it. Returns false at the end.
bool pipeline_next(slice_t pipeline, size_t *at, pass_t *pass);

// The same for the top level, where an adaptor with all that it holds is one element. `*at` moves
// past the comma after it.
bool pipeline_next_element(slice_t pipeline, size_t *at, slice_t *element);

// The same for what is between a pass's '<' and '>', split at each ';'. `*at` starts as 0.
bool pipeline_next_parameter(slice_t element, size_t *at, slice_t *parameter);

// What is between an adaptor's brackets. Empty if it has none.
slice_t pipeline_inside(slice_t element);

// Rejects bad syntax, and passes that print, draw or name files. The error gives the column.
status_t pipeline_check(slice_t pipeline, err_t *err);

// Reports a fault at byte `at` of a pipeline, quoting the text around it.
status_t pipeline_fault(slice_t pipeline, size_t at, const char *fault, err_t *err);

#endif
