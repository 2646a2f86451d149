// An action: the name that the user knows it by, and the pipeline that a worker runs. Counted.
#ifndef CLIENT_ENV_ACTION_H
#define CLIENT_ENV_ACTION_H

#include "common/base/memory.h"

#include <stdint.h>

typedef struct {
    size_t references;
    int64_t index;    // in its action space, or -1
    slice_t name;     // both end in a NUL
    slice_t pipeline; // empty for the action that ends an episode
    char text[];
} action_t;

action_t *action_new(slice_t name, slice_t pipeline, int64_t index);

// From a flag or a pipeline.
status_t action_parse(const char *text, int64_t index, action_t **action, err_t *err);

action_t *action_retain(action_t *action);
void action_release(action_t **action);

#endif
