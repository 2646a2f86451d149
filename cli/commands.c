#include "cli/commands.h"

#include "common/os/flags.h"

#include <stdio.h>

static void print_commands(FILE *stream, const char *title, const char *about,
                           const command_t *commands, size_t count) {
    (void)fprintf(stream, "usage: %s COMMAND [options]\n\n%s\n\ncommands:\n", title, about);
    int width = 0;
    for (size_t i = 0; i < count; i++) {
        int size = (int)strlen(commands[i].name);
        width = size > width ? size : width;
    }
    for (size_t i = 0; i < count; i++) {
        (void)fprintf(stream, "  %-*s  %s\n", width, commands[i].name, commands[i].summary);
    }
    (void)fprintf(stream, "\n'%s COMMAND --help' says more.\n", title);
}

int commands_dispatch(const char *title, const char *about, const command_t *commands, size_t count,
                      int argc, char **argv) {
    if (argc < 2) {
        print_commands(stderr, title, about, commands, count);
        return EXIT_MISUSE;
    }
    slice_t name = slice_of(argv[1]);
    if (slice_is(name, "--help") || slice_is(name, "-h") || slice_is(name, "help")) {
        print_commands(stdout, title, about, commands, count);
        return EXIT_SUCCESS;
    }
    for (size_t i = 0; i < count; i++) {
        if (slice_is(name, commands[i].name)) {
            return commands[i].run(argc - 1, argv + 1);
        }
    }
    return flags_misuse(&(usage_t){.command = title}, "unknown command '%s'", argv[1]);
}
