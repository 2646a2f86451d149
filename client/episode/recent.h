// The feature vectors of an environment's latest answer, so that asking for one again takes no
// message. A worker counts both in one walk. So if one was asked for after a step, the next step
// that brings the other brings it too.
#ifndef CLIENT_EPISODE_RECENT_H
#define CLIENT_EPISODE_RECENT_H

#include "common/wire/message.h"

enum { RECENT_SPACES = 2 };

// All zeroes is an empty one.
typedef struct {
    digest_t state;
    buffer_t vectors[RECENT_SPACES]; // each empty, or of that state
    bool asked[RECENT_SPACES];       // since the last step
} recent_t;

// The result of an item that needs no worker, in `arena`, or null.
const result_t *recent_answer(recent_t *recent, const item_t *item, arena_t *arena);

// May add a space to an item with actions, which has room for one.
void recent_foresee(recent_t *recent, item_t *item);

// `state` is the one that `result` ends in.
void recent_keep(recent_t *recent, const item_t *item, const result_t *result,
                 const digest_t *state);

void recent_release(recent_t *recent);

#endif
