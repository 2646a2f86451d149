#include "broker/command.h"
#include "cli/commands.h"
#include "common/base/error.h"
#include "logger/command.h"

#include <optfleet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const command_t COMMANDS[] = {
    {"search", search_command, "find a pass sequence that shrinks a program"},
    {"tune", tune_command, "find recipes that shrink a project's object files"},
    {"cc", cc_command, "run clang, and apply those recipes"},
    {"eval", eval_command, "apply actions to a program, and observe the result"},
    {"validate", validate_command, "replay sequences, and check rewards and program output"},
    {"actions", actions_command, "list the standard actions"},
    {"datasets", datasets_command, "list, describe, install and remove datasets"},
    {"up", up_command, "run a broker, workers and a logger on this host"},
    {"broker", broker_command, "route requests to workers, and cache their results"},
    {"worker", worker_command, "run passes for a fleet"},
    {"logger", logger_command, "store a fleet's transitions in SQLite"},
    {"log", log_command, "inspect, follow, export, verify and merge logs"},
    {"status", status_command, "show a fleet's processes and cache"},
    {"keygen", keygen_command, "make the keys of a shared fleet"},
    {"bench", bench_command, "measure speed"},
};

int main(int argc, char **argv) {
    (void)signal(SIGXFSZ, SIG_IGN); // so that a write past ulimit -f fails, and is taken back
    if (argc == 2 && strcmp(argv[1], "--version") == 0) {
        printf("optfleet %s\n", optfleet_version());
        return EXIT_SUCCESS;
    }
    int exit_status = commands_dispatch(
        "optfleet", "LLVM pass-ordering environments, served by a fleet of workers.", COMMANDS,
        COUNT_OF(COMMANDS), argc, argv);
    if ((fflush(stdout) != 0 || ferror(stdout)) && exit_status == EXIT_SUCCESS) {
        (void)fputs("optfleet: cannot write to standard output\n", stderr);
        return EXIT_FAILURE;
    }
    return exit_status;
}
