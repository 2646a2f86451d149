// A source on a fleet: its starting state, and facts about that state.
//
// A fact is the starting state's value in one space; for a baseline, that is what its pipeline
// leaves. Facts are fetched when first wanted, and then kept, so a reset takes no message.
#ifndef CLIENT_ENV_PROGRAM_H
#define CLIENT_ENV_PROGRAM_H

#include "client/net/session.h"
#include "client/observe/value.h"
#include "client/program/source.h"

typedef ARRAY_OF(query_t) queries_t;

typedef struct fact fact_t;

struct optfleet_program {
    size_t references;
    optfleet_t *fleet;
    shard_t *shard; // of the fleet: where all its work and rows go
    optfleet_source_t *source;
    call_t load;
    err_t *load_failure;
    digest_t start;
    uint64_t instructions;
    char *notice;
    list_t early;  // calls on the starting state, until the load tells which that is
    fact_t *facts; // a list, of the few that were wanted
};

optfleet_program_t *program_retain(optfleet_program_t *program);

// Starts fetching. A fact that failed is tried again, since the cause may have been a limit.
void program_want(optfleet_program_t *program, queries_t facts);

// Whether the load and each of those facts, which were wanted, is known or has failed.
bool program_is_settled(const optfleet_program_t *program, queries_t facts);

// Once settled: fails if the load or one of those facts did.
status_t program_check(const optfleet_program_t *program, queries_t facts, err_t *err);

// A fact that is known. It lasts as long as the program.
const optfleet_value_t *program_fact(const optfleet_program_t *program, query_t query);

// Gives an item on one of this program's states what the broker needs, except for the hops.
void program_extend(const optfleet_program_t *program, need_t need, item_t *item);

// Names the manifest in an item that observes the size of the linked program.
void program_link(const optfleet_program_t *program, item_t *item);

// Makes a call on the starting state, once that is known. If the load fails, it is dropped.
void program_call(optfleet_program_t *program, call_t *call);

#endif
