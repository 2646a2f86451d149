// How far a pipeline can be trusted to leave what a program does unchanged.
#ifndef COMMON_ENV_RISK_H
#define COMMON_ENV_RISK_H

#include "common/base/memory.h"

typedef enum {
    RISK_NONE,     // clang runs these passes on every program for a CPU, or they only tidy up
    RISK_UNPROVEN, // no wrong program is known, but few people use them
    RISK_UNSAFE,   // they change what a program does, by design or by a known fault
} risk_t;

// That of its riskiest pass. `reason`, unless null, gets a few words on why, or "".
risk_t risk_of(slice_t pipeline, const char **reason);

#endif
