// A real private fleet with one program, and short ways to use it that fail the test on any error.
#ifndef TESTS_C_CLIENT_STAGE_H
#define TESTS_C_CLIENT_STAGE_H

#include "tests/c/check.h"

#include <optfleet.h>

typedef struct {
    optfleet_t *fleet;
    optfleet_program_t *program;
} stage_t;

// The fleet has two workers unless the options say otherwise.
stage_t stage_open(optfleet_options_t options, const char *program);
void stage_close(stage_t *stage);

// From IR in memory.
optfleet_program_t *stage_program(const stage_t *stage, const char *text);

// IR on which -always-inline needs 2^40 instructions.
optfleet_program_t *stage_runaway(const stage_t *stage);

// Already reset. It has Autophase and the Oz reward unless the options name a reward.
optfleet_env_t *stage_env(const stage_t *stage, optfleet_env_options_t options);

// `actions` are separated by spaces.
status_t stage_send(optfleet_env_t *env, const char *actions, err_t *err);
const optfleet_result_t *stage_take(optfleet_env_t *env, const char *actions);

// Sends SIGKILL to each of the fleet's job processes.
void stage_kill_workers(const stage_t *stage);

bool same_state(const optfleet_env_t *a, const optfleet_env_t *b);
bool same_result(const optfleet_result_t *a, const optfleet_result_t *b);

#endif
