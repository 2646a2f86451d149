// optfleet cc: a compiler launcher that applies recipes. Whatever it cannot do, the compiler does.
#include "cli/commands.h"
#include "cli/tune/recipes.h"
#include "common/os/diag.h"
#include "common/os/file.h"
#include "common/os/flags.h"
#include "common/os/signals.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

enum { EXIT_NOT_FOUND = 127, EXIT_INTERRUPTED = 130 };

static const usage_t USAGE = {
    .command = "optfleet cc",
    .operands = "COMPILER [ARGUMENT...]",
    .about = "Runs a clang command, with the unit's recipe from the file that $" RECIPES_VARIABLE
             "\nnames. 'optfleet tune' writes that file. Any other command runs as it is.",
    .examples = "  export " RECIPES_VARIABLE "=$PWD/size.recipes\n"
                "  make CC='optfleet cc clang'\n"
                "  cmake -B build -DCMAKE_C_COMPILER=clang "
                "'-DCMAKE_C_COMPILER_LAUNCHER=optfleet;cc'\n",
};

static bool is_stopped(void *context) {
    (void)context;
    return signals_stop_count() > 0;
}

static void trace(const invocation_t *invocation) {
    const char *path = getenv(RECIPES_TRACE_VARIABLE);
    int fd = -1;
    if (path && file_open_end(path, &fd, NULL) == OPTFLEET_OK) {
        char key[APPLY_KEY_DIGITS + 1];
        invocation_find_key(invocation, key, &(err_t){0});
        dprintf(fd, "%s\n", recipes_identity(invocation, key).text);
        file_close(fd);
    }
}

// Returns false if the compiler should run as it is. That also reports a fault of the source.
static bool compile(invocation_t *invocation, const recipes_t *recipes) {
    SCOPED_BUFFER bitcode = {0};
    SCOPED_BUFFER warnings = {0};
    SCOPED_BUFFER object = {0};
    status_t status = OPTFLEET_NOT_FOUND;
    err_t err;
    for (size_t i = 0; i < recipes->count && status == OPTFLEET_NOT_FOUND; i++) {
        const unit_recipe_t *recipe = &recipes->at[i];
        if (recipe->untested || !recipes_may_fit(recipe, invocation)) {
            continue;
        }
        if (bitcode.size == 0 &&
            invocation_front_end(invocation, &bitcode, &warnings, &err) != OPTFLEET_OK) {
            break;
        }
        status = invocation_follow(invocation, buffer_slice(&bitcode), recipe->module_key,
                                   recipe->text, &object, &warnings, &err);
    }
    if (status == OPTFLEET_OK) {
        status = file_write(invocation->output, buffer_slice(&object), &err);
    }
    if (status == OPTFLEET_OK) {
        file_write_all(STDERR_FILENO, buffer_slice(&warnings));
    } else if (status != OPTFLEET_NOT_FOUND && status != OPTFLEET_INTERRUPTED) {
        diag("cc", "compiling %s without its recipe: %s", invocation->source, err.message);
    }
    return status == OPTFLEET_OK;
}

// Returns the exit status, or -1 if the compiler should run as it is.
static int try_recipes(const char *path, const argv_t *words) {
    invocation_t invocation;
    recipes_t recipes = {0};
    err_t err;
    int exit_status = -1;
    if (invocation_read(words, NULL, &invocation, &err) == OPTFLEET_OK) {
        signals_catch_stop();
        invocation.interrupt = (interrupt_t){is_stopped};
        trace(&invocation);
        if (recipes_read(path, &recipes, &err) != OPTFLEET_OK) {
            diag("cc", "$" RECIPES_VARIABLE ": %s%s", err.message,
                 path[0] == '/' ? "" : "; a build changes folders, so give an absolute path");
            exit_status = EXIT_FAILURE;
        } else if (compile(&invocation, &recipes)) {
            exit_status = EXIT_SUCCESS;
        } else if (is_stopped(NULL)) {
            exit_status = EXIT_INTERRUPTED;
        }
    }
    recipes_release(&recipes);
    invocation_release(&invocation);
    return exit_status;
}

int cc_command(int argc, char **argv) {
    if (argc < 2 || argv[1][0] == '-') {
        bool asks = argc == 2 && (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0);
        int exit_status = EXIT_SUCCESS;
        if (asks && !flags_parse(&USAGE, argc, argv, &(argv_t){0}, &exit_status)) {
            return exit_status;
        }
        return flags_misuse(&USAGE, "name the compiler first, as in: optfleet cc clang -c main.c");
    }
    const char *path = getenv(RECIPES_VARIABLE);
    int exit_status = path && *path ? try_recipes(path, &(argv_t){argv + 1, (size_t)argc - 1}) : -1;
    if (exit_status >= 0) {
        return exit_status;
    }
    execvp(argv[1], argv + 1);
    diag("cc", "cannot run %s: %s", argv[1], strerror(errno));
    return EXIT_NOT_FOUND;
}
