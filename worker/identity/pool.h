// The types, constants, attributes and metadata that a module refers to. Each gets a number when it
// is first mentioned, and is then spelt out once. So the stream also shows which of them are one
// and the same, which matters for distinct metadata and for struct types without a name.
#ifndef WORKER_IDENTITY_POOL_H
#define WORKER_IDENTITY_POOL_H

#include "common/base/table.h"
#include "worker/identity/tape.h"
#include "worker/ir/numbering.h"

typedef struct {
    LLVMContextRef context;
    table_t *printed; // digests of this context's attributes
    buffer_t stream;
    numbering_t numbering;
    word_t *words; // in the order of their numbers
    size_t count;
    size_t capacity;
    bool unhashable;
    bool global_metadata; // some metadata names a global
} pool_t;

void pool_mention(pool_t *pool, word_t word);

// Spells out all that has been mentioned, and all that this mentions in turn.
void pool_spell_out(pool_t *pool);

void pool_release(pool_t *pool);

#endif
