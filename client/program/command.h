// Programs from gcc and clang command lines, given one at a time or in a compile_commands.json.
//
// The command is never run. Its sources, and the flags that decide what they mean, go to the
// standard compile; flags for optimisation, output, warnings and instrumentation are dropped.
#ifndef CLIENT_PROGRAM_COMMAND_H
#define CLIENT_PROGRAM_COMMAND_H

#include "client/program/plan.h"

// The dataset part of a command's URI, as CompilerGym spells it.
#define COMMAND_DATASET "clang-v0/"

// Splits as a shell would, but expands nothing.
status_t command_split(const char *text, argv_t *words, err_t *err);

// A command that links is runnable. `text` is URL-quoted if it has no blank.
status_t command_plan(const char *text, plan_t *plan, err_t *err);

// Adds `file`, with the flags of a command that compiles it in `folder`.
status_t command_plan_file(const argv_t *words, const char *folder, const char *file, plan_t *plan,
                           err_t *err);

// Adds "PATH#FILE" for each C or C++ file of a compile_commands.json.
status_t command_list_database(const char *path, argv_t *names, err_t *err);

// Adds that FILE, or with a null one, all of them.
status_t command_plan_database(const char *path, const char *file, plan_t *plan, err_t *err);

#endif
