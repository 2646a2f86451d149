// optfleet tune: finds a recipe for each unit of a compile_commands.json.
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/tune/project.h"
#include "common/os/diag.h"
#include "common/os/flags.h"
#include "common/os/host.h"
#include "common/os/signals.h"

#include <inttypes.h>
#include <stdio.h>

enum { DEFAULT_BUDGET_MS = 600000 };

static void report(const project_t *project, bool json) {
    uint64_t before = 0;
    uint64_t after = 0;
    project_totals(project, &before, &after);
    size_t recipes = 0;
    size_t untested = 0;
    for (size_t i = 0; i < project->count; i++) {
        recipes += unit_recipe(&project->units[i])->text != NULL;
        untested += unit_recipe(&project->units[i])->untested;
    }
    if (untested > 0) {
        diag("tune", "%zu recipes are not used until they pass the tests; repeat this command",
             untested);
    }
    if (!json) {
        printf("%" PRIu64 " bytes of code and data, from clang's %" PRIu64 " (%.1f%% fewer)\n"
               "%zu of %zu units have a recipe in %s\n",
               after, before, before ? 100 * (1 - (double)after / (double)before) : 0, recipes,
               project->count, project->output);
        return;
    }
    cJSON *result = cJSON_CreateObject();
    cJSON_AddNumberToObject(result, "baseline", (double)before);
    cJSON_AddNumberToObject(result, "best", (double)after);
    cJSON_AddNumberToObject(result, "units", (double)project->count);
    cJSON_AddNumberToObject(result, "recipes", (double)recipes);
    cJSON_AddNumberToObject(result, "evaluations", (double)project->candidates);
    json_print(&result);
}

static status_t tune(project_t *project, const char *database, err_t *err) {
    signals_catch_stop();
    TRY(project_read(project, database, err));
    TRY(project->test ? tests_run_plain(project, err) : OPTFLEET_OK);
    TRY(schedule_run(project, err));
    project->stops_handled = 0;
    return project->test && !project_is_stopped(project) ? tests_check_recipes(project, err)
                                                         : OPTFLEET_OK;
}

int tune_command(int argc, char **argv) {
    project_t project = {.budget_ms = DEFAULT_BUDGET_MS, .jobs = host_usable_cores()};
    bool json = false;
    const flag_t flags[] = {
        {"output", 'o', FLAG_TEXT, &project.output, "FILE",
         .help = "the recipes; if it has some, the search goes on from them"},
        {"budget", 0, FLAG_DURATION, &project.budget_ms, "TIME",
         .help = "for the search, after one build and without the tests (default: 10m)"},
        {"evaluations", 0, FLAG_NUMBER, &project.most_candidates, "N",
         "stop after about this many candidates, if that is sooner", .least = 1},
        {"test", 0, FLAG_TEXT, &project.test, "COMMAND",
         .help = "rebuilds through 'optfleet cc' and tests; recipes that break it are dropped"},
        {"jobs", 'j', FLAG_NUMBER, &project.jobs, "N",
         "compilers at once (default: all usable cores)", .least = 1, .most = 4096},
        {"seed", 0, FLAG_NUMBER, &project.seed, "N", .help = "of the random choices (default: 0)"},
        {"json", 0, FLAG_SWITCH, &json, .help = "print JSON"},
        {"quiet", 'q', FLAG_SWITCH, &project.quiet, .help = "show no progress"},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet tune",
        .operands = "compile_commands.json -o FILE",
        .about =
            "Finds for each unit of a project the inlining, passes and code generator options\n"
            "that make it smaller than clang -Oz does. 'optfleet cc' applies these recipes in\n"
            "your build. It runs the file's commands, which must use clang, on this host.",
        .examples = "  optfleet tune build/compile_commands.json --budget 10m -o size.recipes\n"
                    "  optfleet tune build/compile_commands.json -o size.recipes \\\n"
                    "      --test 'cmake --build build --clean-first && ctest --test-dir build'\n",
        .groups = {flags},
    };
    SCOPED_ARGV operands = {0};
    int exit_status = EXIT_SUCCESS;
    err_t err;
    if (!flags_parse(&usage, argc, argv, &operands, &exit_status)) {
        argv_release(&operands);
        return exit_status;
    }
    if (operands.count != 1 || !project.output || project.budget_ms == 0) {
        exit_status = flags_misuse(&usage, "name one compile_commands.json, the file for the "
                                           "recipes with -o, and any --budget above 0");
    } else if (tune(&project, operands.words[0], &err) != OPTFLEET_OK) {
        diag("tune", "%s", err.message);
        exit_status = EXIT_FAILURE;
    } else {
        report(&project, json);
    }
    project_release(&project);
    return signals_stop_count() > 0 ? EXIT_FAILURE : exit_status;
}
