// Inst2vecPreprocessedText: the lines of a printed module, without names, numbers and metadata.
//
// Its vocabulary was made by one exact set of rewrites, so these follow CompilerGym's to the
// character, also where a cleaner rule suggests itself.
#ifndef WORKER_OBSERVE_STATEMENTS_H
#define WORKER_OBSERVE_STATEMENTS_H

#include "common/base/memory.h"

// Appends each statement and a newline. Stops once `out` is larger than `limit_bytes`.
void statements_write(const char *ir, size_t limit_bytes, buffer_t *out);

#endif
