// Replaying a sequence and checking the program that it leaves; and shrinking one that fails.
// Nothing here is logged.
#ifndef CLI_VALIDATE_REPLAY_H
#define CLI_VALIDATE_REPLAY_H

#include "common/os/process.h"

#include <optfleet/runtime.h>

typedef struct {
    const optfleet_env_t *start; // just reset
    bool runs;
    const char *sanitizer; // null: none
} replay_t;

typedef struct {
    outcome_t outcome;
    char message[256];
    double reward;
    optfleet_id_t state;
} finding_t;

// `*env` is a new environment, also after a failure.
status_t replay_send(replay_t replay, const argv_t *actions, optfleet_env_t **env, err_t *err);
status_t replay_receive(optfleet_env_t **env, finding_t *finding, err_t *err);
status_t replay_run(replay_t replay, const argv_t *actions, finding_t *finding, err_t *err);

// Removes actions until no single one can go without the outcome changing. After a failure,
// `actions` are the shortest so far.
status_t replay_shrink(replay_t replay, outcome_t outcome, argv_t *actions, err_t *err);

#endif
