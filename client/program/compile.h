// C and C++ to unoptimised bitcode, with a clang on this host.
#ifndef CLIENT_PROGRAM_COMPILE_H
#define CLIENT_PROGRAM_COMPILE_H

#include "common/base/memory.h"

#include <optfleet.h>

// `language` is clang's name for it. The bitcode does not depend on the folder that a file is in.
status_t compile_input(const optfleet_input_t *input, const char *language,
                       const optfleet_source_options_t *options, buffer_t *bitcode, err_t *err);

#endif
