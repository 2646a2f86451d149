// --test: runs the project's own build and tests, and bisects for recipes that break them.
#include "cli/tune/project.h"

#include "common/os/clock.h"
#include "common/os/diag.h"
#include "common/os/file.h"

#include <errno.h>
#include <unistd.h>

// A wrong program may never end. It gets this many times what the tests took without recipes.
enum { TIME_FACTOR = 10, LEAST_LIMIT_MS = 10000, SHOWN_BYTES = 2000 };

typedef struct {
    bool passed;
    buffer_t trace; // see RECIPES_TRACE_VARIABLE
    buffer_t output;
} verdict_t;

static void release_verdict(verdict_t *verdict) {
    buffer_release(&verdict->trace);
    buffer_release(&verdict->output);
}

static status_t run_in(const char *folder, project_t *project, recipes_t *recipes,
                       verdict_t *verdict, err_t *err) {
    SCOPED_ARGV argv = {0};
    argv_add(&argv, "env");
    argv_add(&argv, RECIPES_VARIABLE "=%s/recipes", folder);
    argv_add(&argv, RECIPES_TRACE_VARIABLE "=%s/trace", folder);
    argv_add(&argv, "CCACHE_DISABLE=1"); // it would not notice that the recipes have changed
    argv_add(&argv, "sh");
    argv_add(&argv, "-c");
    argv_add(&argv, "exec 2>&1\n%s", project->test);
    process_run_t run = {.timeout_ms = project->test_ms
                                           ? LEAST_LIMIT_MS + TIME_FACTOR * project->test_ms
                                           : INT64_MAX,
                         .interrupt = {project_is_stopped, project}};
    status_t status = recipes_write(strchr(argv.words[1], '=') + 1, recipes, err);
    status = status == OPTFLEET_OK ? process_run(&argv, &run, err) : status;
    *verdict = (verdict_t){status == OPTFLEET_OK && run.wait_status == 0, .output = run.output};
    file_read(strchr(argv.words[2], '=') + 1, 1024 * MIB, &verdict->trace, NULL);
    buffer_release(&run.errors);
    return status == OPTFLEET_OVERLOADED ? OPTFLEET_OK : status; // too long, or too much output
}

// Runs the tests with the recipes of the first `count` units. The caller releases the verdict.
static status_t run_tests(project_t *project, size_t count, verdict_t *verdict, err_t *err) {
    *verdict = (verdict_t){0};
    const char *temporary = getenv("TMPDIR");
    char *folder =
        text_format("%s/optfleet-tune-XXXXXX", temporary && *temporary == '/' ? temporary : "/tmp");
    if (!mkdtemp(folder)) {
        err_format(err, OPTFLEET_SYSTEM, "cannot make %s: %s", folder, strerror(errno));
        free(folder);
        return OPTFLEET_SYSTEM;
    }
    recipes_t recipes = {0};
    for (size_t i = 0; i < count; i++) {
        unit_recipe_t recipe = *unit_recipe(&project->units[i]);
        recipe.untested = false;
        recipes_add(&recipes, &recipe);
    }
    status_t status = run_in(folder, project, &recipes, verdict, err);
    recipes_release(&recipes);
    file_remove_folder(folder);
    free(folder);
    return status;
}

static bool mentions(const buffer_t *trace, const char *text) {
    return *text && strstr(trace->data ? trace->data : "", text) != NULL;
}

static bool compiled(const buffer_t *trace, const tuned_unit_t *unit) {
    return *unit->module_key &&
           mentions(trace, recipes_identity(&unit->invocation, unit->module_key).text);
}

static status_t fail_without_recipes(const verdict_t *verdict, err_t *err) {
    slice_t output = buffer_slice(&verdict->output);
    size_t skipped = output.size > SHOWN_BYTES ? output.size - SHOWN_BYTES : 0;
    file_write_all(STDERR_FILENO, (slice_t){output.data + skipped, output.size - skipped});
    return err_set(err, OPTFLEET_FAILED,
                   "the --test command fails without any recipe; make it pass first");
}

status_t tests_run_plain(project_t *project, err_t *err) {
    if (!project->quiet) {
        diag("tune", "running the tests without recipes");
    }
    int64_t start_ms = clock_now_ms();
    verdict_t verdict;
    status_t status = run_tests(project, 0, &verdict, err);
    project->test_ms = clock_now_ms() - start_ms + 1;
    bool any = false;
    for (size_t i = 0; i < project->count; i++) {
        any = any || mentions(&verdict.trace, project->units[i].invocation.source_key);
    }
    if (status == OPTFLEET_OK && !verdict.passed) {
        status = fail_without_recipes(&verdict, err);
    } else if (status == OPTFLEET_OK && !any) {
        status = err_set(err, OPTFLEET_BAD_ARGUMENT,
                         "the --test command compiled no unit through 'optfleet cc'; it must "
                         "rebuild them all with that launcher, as 'make -B CC=\"optfleet cc "
                         "clang\" check' does");
    }
    project->trace = verdict.trace;
    buffer_release(&verdict.output);
    return status;
}

void tests_mark_units(project_t *project) {
    size_t untested = 0;
    for (tuned_unit_t *unit = project->units; unit < project->units + project->count; unit++) {
        unit->is_tested = compiled(&project->trace, unit);
        untested += !unit->is_tested && unit->failure.status == OPTFLEET_OK;
    }
    if (project->test && untested > 0) {
        diag("tune",
             "the --test command does not compile %zu of the units with their flags, so those get "
             "only the safe passes",
             untested);
    }
}

// An object that was not built again would make the verdict one on other recipes.
static status_t judge(project_t *project, size_t count, bool *passed, err_t *err) {
    verdict_t verdict;
    status_t status = run_tests(project, count, &verdict, err);
    *passed = verdict.passed;
    for (size_t i = 0; i < project->count && status == OPTFLEET_OK && *passed; i++) {
        if (project->units[i].is_tested && !compiled(&verdict.trace, &project->units[i])) {
            status = err_set(err, OPTFLEET_BAD_ARGUMENT,
                             "the --test command did not compile %s again; make it clean first, "
                             "and repeat this command, which goes on from %s",
                             project->units[i].name, project->output);
        }
    }
    if (status == OPTFLEET_OK && count == 0 && !*passed) {
        status = fail_without_recipes(&verdict, err);
    }
    release_verdict(&verdict);
    return status;
}

static size_t count_recipes(const project_t *project, size_t from, size_t to) {
    size_t count = 0;
    for (size_t i = from; i < to; i++) {
        count += unit_recipe(&project->units[i])->text != NULL;
    }
    return count;
}

// The tests pass with the recipes of the first `*good` units, and fail with all.
static status_t drop_culprit(project_t *project, size_t *good, err_t *err) {
    size_t bad = project->count;
    while (bad - *good > 1) {
        size_t middle = (*good + bad) / 2;
        bool passed = count_recipes(project, *good, middle) == 0;
        if (!passed && count_recipes(project, middle, bad) > 0) {
            TRY(judge(project, middle, &passed, err));
        }
        *(passed ? good : &bad) = middle;
    }
    tuned_unit_t *unit = &project->units[*good];
    if (!unit_recipe(unit)->text) {
        return err_set(err, OPTFLEET_FAILED,
                       "the --test command both passes and fails with the same recipes; make it "
                       "reliable, and repeat this command");
    }
    diag("tune", "the tests fail with the recipe for %s, so it is dropped", unit->name);
    recipes_assign(unit->found.text ? &unit->found : &unit->earlier, NULL);
    return project_save(project, err);
}

status_t tests_check_recipes(project_t *project, err_t *err) {
    if (!project->quiet) {
        diag("tune", "running the tests with the recipes");
    }
    bool passed = false;
    TRY(judge(project, project->count, &passed, err));
    if (!passed) {
        TRY(judge(project, 0, &(bool){false}, err)); // so that a broken build costs no recipe
    }
    for (size_t good = 0; !passed;) {
        TRY(drop_culprit(project, &good, err));
        TRY(judge(project, project->count, &passed, err));
    }
    for (size_t i = 0; i < project->count; i++) {
        project->units[i].found.untested = false;
    }
    return project_save(project, err);
}
