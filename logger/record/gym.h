// CompilerGym's tables States and Observations, as its SynchronousSqliteLogger fills them.
#ifndef LOGGER_RECORD_GYM_H
#define LOGGER_RECORD_GYM_H

#include "logger/record/crop.h"
#include "logger/record/replay.h"

enum { GYM_SPACE_COUNT = 5 };

extern const char GYM_TABLES[];                       // SQL that creates them, if need be
extern const char *const GYM_SPACES[GYM_SPACE_COUNT]; // what a row of Observations is made from

typedef struct gym gym_t;

// A row of Steps.
typedef struct {
    spot_t before;
    step_t after;
    slice_t action;
    slice_t pipeline;
    bool passed;
    bool done;
} stride_t;

gym_t *gym_new(replay_t *replay);
void gym_destroy(gym_t **gym);

// Each adds a row of States, unless an action on the way is not one of the 124 or the log lacks the
// way. Then it leaves `*state` as it was.
status_t gym_add_start(gym_t *gym, spot_t spot, crop_t *crop, digest_t *state, err_t *err);
status_t gym_add_step(gym_t *gym, const stride_t *stride, crop_t *crop, digest_t *state,
                      err_t *err);

// `values` are of GYM_SPACES.
status_t gym_add_observation(const digest_t *state, const value_t *values, crop_t *crop,
                             err_t *err);

// What the reward IrInstructionCountOz divides by; NaN if the baseline fails.
status_t gym_divisor(gym_t *gym, uint64_t program, step_t start, double *divisor, err_t *err);

// The standard action that does what `pipeline` does, by preference the one called `name`; or -1.
int gym_action(slice_t name, slice_t pipeline);

// Appends a program's name in CompilerGym's spelling.
void gym_append_uri(buffer_t *out, slice_t benchmark);

#endif
