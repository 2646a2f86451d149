// C and C++ to unoptimised bitcode, with a clang on this host.
#ifndef CLIENT_PROGRAM_COMPILE_H
#define CLIENT_PROGRAM_COMPILE_H

#include "client/program/plan.h"

#include <optfleet.h>

// The unit's language is set. The bitcode does not depend on the folder that a file is in.
status_t compile_unit(const unit_t *unit, const optfleet_source_options_t *options,
                      buffer_t *bitcode, err_t *err);

#endif
