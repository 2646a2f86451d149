// Programs from gcc and clang command lines, given one at a time or in a compile_commands.json.
//
// The command is never run; clang's driver reads it. Its sources and flags go to the standard
// compile, except the flags for optimisation, output, warnings and instrumentation.
#ifndef CLIENT_PROGRAM_COMMAND_H
#define CLIENT_PROGRAM_COMMAND_H

#include "client/program/plan.h"

// The dataset part of a command's URI, as CompilerGym spells it.
#define COMMAND_DATASET "clang-v0/"

// A command that links is runnable. `text` is URL-quoted if it has no blank.
status_t command_plan(const char *text, plan_t *plan, err_t *err);

// Adds `file`, with the flags of a command that compiles it in `folder`.
status_t command_plan_file(const argv_t *words, const char *folder, const char *file, plan_t *plan,
                           err_t *err);

// Adds "PATH#FILE" for each C or C++ file of a compile_commands.json.
status_t command_list_database(const char *path, argv_t *names, err_t *err);

// Calls `each` for every command that compiles C or C++, with its words as they are.
typedef void (*command_visit_t)(void *context, const argv_t *words, const char *folder,
                                const char *file);
status_t command_visit_database(const char *path, command_visit_t each, void *context, err_t *err);

// Adds that FILE, or with a null one, all of them.
status_t command_plan_database(const char *path, const char *file, plan_t *plan, err_t *err);

#endif
