// The floor that `optfleet bench` measures against: the CPU time of the bare LLVMRunPasses calls
// for a set of episodes, with the same LLVM and allocator as a job has, and nothing around them.
#ifndef WORKER_FLOOR_H
#define WORKER_FLOOR_H

#include "worker/ir/engine.h"

// `frame` is a request whose items each hold a state's bitcode as `base`, and an episode's actions.
status_t floor_measure(engine_t *engine, slice_t frame, int64_t *cpu_ns, err_t *err);

#endif
