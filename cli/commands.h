// The subcommands. Each takes its own name as argv[0], and returns an exit status.
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include <stddef.h>

typedef struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *summary;
} command_t;

// Runs the command that argv[1] names, or prints the list. `title` is the words so far.
int commands_dispatch(const char *title, const char *about, const command_t *commands, size_t count,
                      int argc, char **argv);

int actions_command(int argc, char **argv);
int bench_command(int argc, char **argv);
int cc_command(int argc, char **argv);
int datasets_command(int argc, char **argv);
int eval_command(int argc, char **argv);
int keygen_command(int argc, char **argv);
int log_command(int argc, char **argv);
int search_command(int argc, char **argv);
int status_command(int argc, char **argv);
int tune_command(int argc, char **argv);
int up_command(int argc, char **argv);
int validate_command(int argc, char **argv);
int worker_command(int argc, char **argv);

#endif
