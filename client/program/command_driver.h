// The start of a command: launchers, variables, and the compiler's name, which implies flags.
#ifndef CLIENT_PROGRAM_COMMAND_DRIVER_H
#define CLIENT_PROGRAM_COMMAND_DRIVER_H

#include "client/program/clang.h"

// Adds the compiler's arguments, without response files, and with flags that stand for all that
// came before them. `cxx` tells whether it is a C++ driver.
status_t command_arguments(const clang_t *clang, const argv_t *words, argv_t *arguments, bool *cxx,
                           err_t *err);

#endif
