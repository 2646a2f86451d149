// The feature vectors of an environment's latest answer, so that asking for one again takes no
// message. A worker counts both in one walk. So if one was asked for after a step, the next step
// that brings the other brings it too.
#ifndef CLIENT_ENV_FEATURE_CACHE_H
#define CLIENT_ENV_FEATURE_CACHE_H

#include "common/wire/message.h"

enum { FEATURE_CACHE_SPACES = 2 };

// All zeroes is an empty one.
typedef struct {
    digest_t state;
    buffer_t vectors[FEATURE_CACHE_SPACES]; // each empty, or of that state
    bool asked[FEATURE_CACHE_SPACES];       // since the last step
} feature_cache_t;

// Fills in the empty `result`, in `arena`, if the item needs no worker.
bool feature_cache_answer(feature_cache_t *cache, const item_t *item, arena_t *arena,
                          result_t *result);

// May add a space to an item with actions, which has room for one.
void feature_cache_foresee(feature_cache_t *cache, item_t *item);

// `state` is the one that `result` ends in.
void feature_cache_keep(feature_cache_t *cache, const item_t *item, const result_t *result,
                        const digest_t *state);

void feature_cache_release(feature_cache_t *cache);

#endif
