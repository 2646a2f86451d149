// Inst2vec's vocabulary was learnt on IR with typed pointers. This rewrites a statement, from that
// time or from today, so that only what both times can express is left.
#ifndef CLIENT_OBSERVE_DIALECT_H
#define CLIENT_OBSERVE_DIALECT_H

#include "common/base/memory.h"

// Replaces the content of `out`.
void dialect_neutralise(slice_t statement, buffer_t *out);

#endif
