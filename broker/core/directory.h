// Which workers are thought to hold a state. These are hints: a worker evicts without telling, and
// the serial of one that has left stays here until it is pushed out.
#ifndef BROKER_CORE_DIRECTORY_H
#define BROKER_CORE_DIRECTORY_H

#include "common/base/digest.h"
#include "common/base/table.h"

enum { DIRECTORY_HOLDERS = 4 };

// Workers' serials, with 0 for none.
typedef struct {
    uint64_t holders[DIRECTORY_HOLDERS]; // latest first
    uint64_t live;                       // has it parsed, and no job is on its way to use that up
} state_holders_t;

// Null if unknown. Valid until the next directory_add().
state_holders_t *directory_find(table_t *directory, const digest_t *state);

void directory_add(table_t *directory, const digest_t *state, uint64_t serial, bool live);
void directory_remove(table_t *directory, const digest_t *state, uint64_t serial);
bool directory_holds(table_t *directory, const digest_t *state, uint64_t serial);

#endif
