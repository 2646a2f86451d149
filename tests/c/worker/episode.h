// One random episode, played in a process of its own, since a pass may crash or eat all memory.
#ifndef TESTS_C_WORKER_EPISODE_H
#define TESTS_C_WORKER_EPISODE_H

#include "common/base/digest.h"

enum { EPISODE_STEPS = 100 };

typedef enum {
    PLAY_PLAIN,    // step_plainly() in a shuffled heap; some states are saved and loaded
    PLAY_QUICK,    // step_take()
    PLAY_MOVED,    // the same, but now and then the state is imported, restored or replayed
    PLAY_SEQUENCE, // step_sequence(), over several steps
    PLAY_COUNT,
} play_t;

// What a player writes to stdout for the start and after each step.
typedef struct {
    digest_t state;
    digest_t printed;  // of the state's text
    digest_t features; // of its Autophase and InstCount
    digest_t saved;    // of its bitcode
    bool unseen;       // it is inside a sequence, so nothing else is known
    bool unhashable;
    bool failed;  // the step did, and the state is the one before
    bool unsaved; // the state's bitcode or text loads to another id
} record_t;

void episode_actions(uint64_t seed, const char *actions[EPISODE_STEPS]);

// Reads the program from stdin. If $EXACTNESS_DUMP names a folder, leaves each state's text there.
void episode_play(play_t play, uint64_t seed);

#endif
