// A source on a fleet: its starting state, and facts about that state.
//
// A fact is the starting state's value in one space; for a baseline, that is what its pipeline
// leaves. Facts are fetched when first wanted, and then kept, so a reset takes no message.
#ifndef CLIENT_PROGRAM_PROGRAM_H
#define CLIENT_PROGRAM_PROGRAM_H

#include "client/net/session.h"
#include "client/program/source.h"
#include "client/program/value.h"

// A set of spaces.
typedef uint64_t spaces_t;
#define SPACES_OF(space) ((spaces_t)1 << (space))
_Static_assert(SPACE_COUNT <= 64, "a set of spaces is one word");

typedef struct fact fact_t;

struct optfleet_program {
    size_t references;
    optfleet_t *fleet;
    optfleet_source_t *source;
    call_t load;
    err_t *load_failure;
    digest_t start;
    uint64_t instructions;
    char *notice;
    fact_t *facts[SPACE_COUNT];
    spaces_t wanted;
    spaces_t settled; // known, or failed
    spaces_t failed;
};

optfleet_program_t *program_retain(optfleet_program_t *program);

// Starts fetching. A fact that failed is tried again, since the cause may have been a limit.
void program_want(optfleet_program_t *program, spaces_t spaces);

static inline bool program_is_settled(const optfleet_program_t *program, spaces_t spaces) {
    return !call_is_pending(&program->load) &&
           (program->load_failure || (program->settled & spaces) == spaces);
}

// Once settled: fails if the load or one of those facts did.
status_t program_check(const optfleet_program_t *program, spaces_t spaces, err_t *err);

// A fact that is known. It lasts as long as the program.
const optfleet_value_t *program_fact(const optfleet_program_t *program, space_t space);

// Gives an item on one of this program's states what the broker needs, except for the hops.
void program_extend(const optfleet_program_t *program, need_t need, item_t *item);

#endif
