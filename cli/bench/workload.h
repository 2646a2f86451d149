// Random episodes on one program, which a fleet or the bare pass manager can play.
#ifndef CLI_BENCH_WORKLOAD_H
#define CLI_BENCH_WORKLOAD_H

#include "common/base/error.h"

#include <optfleet.h>

typedef struct {
    uint64_t envs;
    uint64_t steps;
    uint64_t seed;
    const size_t *script; // if not null, the actions, episode by episode, in place of random ones
} workload_t;

size_t workload_action(workload_t workload, size_t env, size_t step);

// Resets `workload.envs` environments and steps them together.
status_t workload_play(workload_t workload, optfleet_env_t *const *envs,
                       optfleet_program_t *program, err_t *err);

// The CPU time of the same episodes' LLVMRunPasses calls alone, from `env`'s state.
status_t workload_floor(workload_t workload, optfleet_env_t *env, int64_t *cpu_ns, err_t *err);

#endif
