// The programs that a benchmark's operands stand for.
#ifndef CLI_BENCH_DRAW_H
#define CLI_BENCH_DRAW_H

#include "common/os/process.h"

#include <stdint.h>

// Takes every operand that is a program. From those that are datasets it draws `count` in all, one
// from each in turn, in a seeded order and without repeats.
status_t draw_programs(const argv_t *operands, uint64_t count, uint64_t seed, argv_t *programs,
                       err_t *err);

#endif
