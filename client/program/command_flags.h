// Sorts a compiler's arguments by what they are for.
//
// Only flags that must not reach the compile are listed. All others pass, with their values, so
// that clang is the one that reads them.
#ifndef CLIENT_PROGRAM_COMMAND_FLAGS_H
#define CLIENT_PROGRAM_COMMAND_FLAGS_H

#include "client/program/clang.h"

typedef struct {
    argv_t compile; // flags, and the input files among them
    argv_t link;
    bool stops_before_link;
} command_flags_t;

// Changes `arguments`. The caller releases the lists, on failure too.
status_t command_sort(const clang_t *clang, argv_t *arguments, command_flags_t *flags, err_t *err);

#endif
