// Reads the command line, and keeps a number of programs under search until all are done.
#include "cli/commands.h"
#include "cli/search/program_list.h"
#include "cli/search/program_search.h"
#include "cli/search/result_files.h"
#include "cli/search/resume.h"
#include "cli/search/runtime_objective.h"
#include "client/env/program.h"
#include "client/search/proposal.h"
#include "common/os/diag.h"
#include "common/os/file.h"
#include "common/os/signals.h"

#include <stdio.h>
#include <sys/stat.h>

enum { WORKERS_PER_SEARCH = 4, MOST_AT_ONCE = 256, WINNERS_REUSED = 3, DEFAULT_BUDGET_MS = 10000 };

typedef struct {
    cli_t cli;
    optfleet_search_options_t options;
    argv_t operands;
    argv_t starts;
    const char *output;
    uint64_t limit;
    uint64_t at_once;
    bool link;
    bool json;

    argv_t programs;
    size_t next; // of those
    result_files_t files;
    meter_t meter;
    program_search_t items[MOST_AT_ONCE];
    int exit_status;
} run_t;

static bool is_folder(const char *path) {
    struct stat info;
    return path && stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

// Where a program's best module goes, as a new string; or null.
static char *module_path(const run_t *run, const char *program) {
    if (!is_folder(run->output)) {
        return run->output ? text_copy(slice_of(run->output)) : NULL;
    }
    SCOPED_TEXT name = program_list_file_name(program);
    return text_format("%s/%s", run->output, name);
}

// A fault of one program is reported, and the others go on. Any other ends the run.
static status_t report_or_stop(run_t *run, const char *name, status_t status, const err_t *err) {
    if (status == OPTFLEET_OK || status == OPTFLEET_BAD_ARGUMENT || status == OPTFLEET_BAD_ACTION ||
        status == OPTFLEET_UNAVAILABLE || status == OPTFLEET_INTERRUPTED) {
        return status;
    }
    result_files_add_failure(&run->files, name, err);
    run->exit_status = cli_report_error(&run->cli, status, err);
    return OPTFLEET_OK;
}

// The user's, then the latest winners of this run and of any that it resumes.
static void list_openings(const run_t *run, argv_t *openings) {
    for (size_t i = 0; i < run->starts.count; i++) {
        argv_add(openings, "%s", run->starts.words[i]);
    }
    bool guided = !run->options.strategy || strcmp(run->options.strategy, "guided") == 0;
    const cJSON *first = guided ? run->files.results->child : NULL;
    const cJSON *at = first ? first->prev : NULL; // cJSON links the first element to the last
    for (size_t i = 0; at && i < WINNERS_REUSED; i++, at = at == first ? NULL : at->prev) {
        SCOPED_BUFFER actions = {0};
        result_write_actions(at, &actions);
        // These name another program's functions and call sites.
        const char *words = buffer_slice(&actions).data;
        const char *own = strstr(words, " only<");
        if (!strstr(words, "-calls<")) {
            argv_add(openings, "%.*s", (int)(own ? (size_t)(own - words) : actions.size), words);
        }
    }
}

// What `validate` needs, beyond the benchmark's name, to make the same program.
static void add_origin(const run_t *run, cJSON *result) {
    if (run->link) {
        cJSON_AddItemToObject(result, "inputs", json_of_words(&run->programs));
    }
    if (run->cli.cflags.count > 0) {
        cJSON_AddItemToObject(result, "cflags", json_of_words(&run->cli.cflags));
    }
}

static void show(const run_t *run, const program_search_t *item, cJSON *result) {
    add_origin(run, result);
    resume_stamp(result, &run->cli, item->program, &run->options);
    if (run->json) {
        json_print(&(cJSON *){cJSON_Duplicate(result, true)});
    } else if (runtime_objective_is(run->options.objective)) {
        runtime_objective_print(result);
    } else {
        result_print(result);
    }
}

// A search for run time is over when this returns.
static status_t search_for_runtime(run_t *run, const program_search_t *item,
                                   const optfleet_search_options_t *options, err_t *err) {
    cJSON *result = NULL;
    status_t status =
        runtime_objective_search(&run->cli, item->program, options, item->output, &result, err);
    if (result) {
        show(run, item, result);
    }
    status = status == OPTFLEET_OK ? result_files_add(&run->files, &result, err) : status;
    cJSON_Delete(result);
    return status;
}

// Fails with OPTFLEET_FAILED if the program needs a search. The module is written again, since the
// file may have gone, or be the winner of another run.
static status_t reuse_result(run_t *run, const program_search_t *item, err_t *err) {
    const char *name = optfleet_program_name(item->program);
    cJSON *stamp = cJSON_CreateObject();
    resume_stamp(stamp, &run->cli, item->program, &run->options);
    digest_t key = resume_key(stamp);
    cJSON_Delete(stamp);
    const cJSON *latest = result_files_latest(&run->files, name);
    digest_t latest_key = resume_key(latest);
    const cJSON *found =
        digest_equal(&key, &latest_key) ? latest : result_files_find(&run->files, key);
    if (!found) {
        if (latest && !run->meter.line.quiet) {
            diag("search",
                 "searching %s again: its result is not known to be of this content and "
                 "these settings",
                 name);
        }
        return OPTFLEET_FAILED;
    }
    TRY(item->output ? resume_save(found, item->program, item->output, err) : OPTFLEET_OK);
    if (found == latest) {
        return OPTFLEET_OK;
    }
    cJSON *copy = cJSON_Duplicate(found, true);
    cJSON_ReplaceItemInObject(copy, "benchmark", cJSON_CreateString(name));
    return result_files_add(&run->files, &copy, err);
}

static void warn_of_starts(const run_t *run, const optfleet_program_t *program) {
    if (run->options.unsafe || optfleet_source_is_runnable(program->source)) {
        return;
    }
    for (size_t i = 0; i < run->starts.count; i++) {
        if (!proposal_is_sound(run->starts.words[i])) {
            diag("search",
                 "%s cannot be run, so passes not known to be sound are left out of --start; give "
                 "it a manifest, or add --unsafe",
                 optfleet_program_name(program));
            return;
        }
    }
}

// Leaves a search under way, or the program done.
static status_t begin(run_t *run, program_search_t *item, char *const *paths, size_t count,
                      err_t *err) {
    if (signals_stop_count() > 0) {
        return err_set(err, OPTFLEET_INTERRUPTED, "interrupted");
    }
    progress_erase(&run->meter.line);
    TRY(cli_load(&run->cli, paths, count, &item->program, err));
    status_t status = run->files.resume ? reuse_result(run, item, err) : OPTFLEET_FAILED;
    if (status != OPTFLEET_FAILED) {
        return status;
    }
    warn_of_starts(run, item->program);
    SCOPED_ARGV openings = {0};
    list_openings(run, &openings);
    optfleet_search_options_t options = run->options;
    options.openings = (const char *const *)openings.words;
    options.opening_count = openings.count;
    status = runtime_objective_is(options.objective)
                 ? search_for_runtime(run, item, &options, err)
                 : program_search_begin(item, &run->cli, paths, count, options, err);
    return status;
}

static status_t begin_next(run_t *run, program_search_t *item, err_t *err) {
    char *const *paths = run->programs.words + run->next;
    size_t count = run->link ? run->programs.count : 1;
    item->meter = &run->meter;
    item->output = module_path(run, paths[0]);
    status_t status = begin(run, item, paths, count, err);
    run->next += status == OPTFLEET_INTERRUPTED ? 0 : count;
    if (status != OPTFLEET_OK || !item->search) {
        run->meter.finished++;
        program_search_release(item);
    }
    return report_or_stop(run, paths[0], status, err);
}

static status_t deliver(run_t *run, program_search_t *item, err_t *err) {
    cJSON *result = NULL;
    TRY(program_search_conclude(item, run->files.objective, &result, err));
    show(run, item, result);
    status_t status = item->output ? cli_save(item->best, item->output, err) : OPTFLEET_OK;
    if (status == OPTFLEET_OK) {
        status = result_files_add(&run->files, &result, err);
    }
    cJSON_Delete(result);
    return status;
}

static status_t end_program_search(run_t *run, program_search_t *item, err_t *err) {
    status_t status = deliver(run, item, err);
    status = report_or_stop(run, optfleet_program_name(item->program), status, err);
    run->meter.finished++;
    program_search_release(item);
    return status;
}

static status_t search_all(run_t *run, err_t *err) {
    while (signals_stop_count() == 0) {
        optfleet_search_t *searches[MOST_AT_ONCE];
        program_search_t *owners[MOST_AT_ONCE];
        size_t count = 0;
        for (program_search_t *item = run->items; item < run->items + run->at_once; item++) {
            while (!item->search && run->next < run->programs.count) {
                TRY(begin_next(run, item, err));
            }
            owners[count] = item;
            searches[count] = item->search;
            count += item->search != NULL;
        }
        if (count == 0) {
            return OPTFLEET_OK;
        }
        size_t over = 0;
        TRY(optfleet_search_wait(searches, count, &over, err));
        TRY(end_program_search(run, owners[over], err));
    }
    return err_set(err, OPTFLEET_INTERRUPTED, "interrupted");
}

// After Ctrl-C, each search that is under way gives its best so far.
static status_t search_or_stop(run_t *run, err_t *err) {
    status_t status = search_all(run, err);
    progress_erase(&run->meter.line);
    if (status != OPTFLEET_INTERRUPTED) {
        return status;
    }
    run->cli.stops_handled = signals_stop_count();
    for (program_search_t *item = run->items; item < run->items + run->at_once; item++) {
        if (item->search) {
            end_program_search(run, item, err);
        }
    }
    if (run->files.results->child && run->next < run->programs.count) {
        diag("search", "interrupted with %zu programs not begun", run->programs.count - run->next);
        run->exit_status = EXIT_FAILURE;
    }
    return run->files.results->child ? OPTFLEET_OK : status;
}

static status_t name_outputs(run_t *run, err_t *err) {
    outputs_t *outputs = &run->cli.outputs;
    TRY(outputs_add(outputs, "-o", run->output, err));
    TRY(outputs_add_table(outputs, "--results", run->files.results_path, err));
    TRY(outputs_add_table(outputs, "--csv", run->files.csv_path, err));
    return outputs_add_table(outputs, "--report", run->files.report_path, err);
}

static status_t name_modules(run_t *run, err_t *err) {
    if (!is_folder(run->output)) {
        return run->output ? file_check_writable(run->output, err) : OPTFLEET_OK;
    }
    status_t status = OPTFLEET_OK;
    for (size_t i = 0; i < run->meter.total && status == OPTFLEET_OK; i++) {
        SCOPED_TEXT path = module_path(run, run->programs.words[i]);
        status = outputs_add(&run->cli.outputs, run->programs.words[i], path, err);
        status = status == OPTFLEET_OK ? file_check_writable(path, err) : status;
    }
    return status;
}

// A member of a folder is spared though --limit leaves it out.
static status_t spare_inputs(const run_t *run, err_t *err) {
    const outputs_t *outputs = &run->cli.outputs;
    SCOPED_ARGV members = {0};
    for (size_t i = 0; i < run->operands.count && run->limit && outputs->any_exists; i++) {
        if (is_folder(run->operands.words[i])) {
            (void)program_list_expand(&(argv_t){&run->operands.words[i], 1}, 0, &members, NULL);
        }
    }
    status_t status = outputs_spare_programs(outputs, &members, err);
    TRY(status);
    return outputs_spare_programs(outputs, &run->programs, err);
}

static status_t plan(run_t *run, err_t *err) {
    if (runtime_objective_is(run->options.objective) &&
        (run->files.csv_path || run->files.report_path || run->options.strategy)) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "--csv, --report and --strategy are for sizes; with Runtime, use --results");
    }
    TRY(name_outputs(run, err));
    TRY(program_list_expand(&run->operands, run->limit, &run->programs, err));
    run->meter.total = run->link ? 1 : run->programs.count;
    if (run->output && text_ends_with(run->output, "/")) {
        TRY(file_make_parents(run->output, err));
    }
    if (run->output && run->meter.total > 1 && !is_folder(run->output)) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "for several programs -o names a folder, such as out/; to link the sources "
                       "into one program, add --link");
    }
    TRY(name_modules(run, err));
    TRY(spare_inputs(run, err));
    run->options.openings = (const char *const *)run->starts.words;
    run->options.opening_count = run->starts.count;
    if (!run->options.budget_ms && !run->options.max_evaluations) {
        run->options.budget_ms = DEFAULT_BUDGET_MS;
    }
    run->files.objective = run->options.objective;
    return result_files_open(&run->files, err);
}

static status_t run_all(run_t *run, err_t *err) {
    TRY(plan(run, err));
    TRY(cli_open(&run->cli, err));
    uint64_t workers = optfleet_worker_count(run->cli.fleet);
    uint64_t at_once = run->at_once ? run->at_once : workers / WORKERS_PER_SEARCH;
    at_once = at_once < run->meter.total ? at_once : run->meter.total;
    run->at_once = at_once < MOST_AT_ONCE ? at_once + !at_once : MOST_AT_ONCE;
    run->options.workers = (workers + run->at_once - 1) / run->at_once;
    status_t status = search_or_stop(run, err);
    int count = cJSON_GetArraySize(run->files.results);
    if (count > 1 && !run->json) {
        printf("geometric mean of %s/best over %d programs: %.3f\n",
               runtime_objective_is(run->options.objective) ? "O3" : "Oz", count,
               results_mean_ratio(run->files.results));
    }
    (void)fflush(stdout); // which the report may go to
    bool ended = status == OPTFLEET_OK && run->next == run->programs.count;
    status_t closed = result_files_close(&run->files, ended, status == OPTFLEET_OK ? err : NULL);
    return status == OPTFLEET_OK ? closed : status;
}

static int run_to_exit(run_t *run) {
    err_t err;
    int exit_status = cli_report_error(&run->cli, run_all(run, &err), &err);
    for (size_t i = 0; i < MOST_AT_ONCE; i++) {
        program_search_release(&run->items[i]);
    }
    result_files_release(&run->files);
    argv_release(&run->programs);
    return exit_status ? exit_status : run->exit_status;
}

int search_command(int argc, char **argv) {
    run_t run = {.options = {.size = sizeof run.options, .objective = "IrInstructionCount"}};
    cli_init(&run.cli, "search");
    run.cli.outputs.argv = argv;
    const flag_t flags[] = {
        {"budget", 0, FLAG_DURATION, &run.options.budget_ms, "TIME",
         .help = "for each program (default: 10s)"},
        {"evaluations", 0, FLAG_NUMBER, &run.options.max_evaluations, "N",
         "stop after N candidates; alone, this makes a search repeatable", .least = 1},
        {"seed", 0, FLAG_NUMBER, &run.options.seed, "N", .help = "(default: 0)"},
        {"objective", 0, FLAG_TEXT, &run.options.objective, "SPACE",
         .help = "IrInstructionCount (the default), a size such as TextSizeBytes, or Runtime"},
        {"strategy", 0, FLAG_TEXT, &run.options.strategy, "NAME",
         .help = "guided (default); or as baselines random, greedy or hill"},
        {"start", 0, FLAG_WORDS, &run.starts, "'A B ...'", .help = "try this sequence first"},
        {"unsafe", 0, FLAG_SWITCH, &run.options.unsafe,
         .help = "try every action, also on a program that cannot be run and checked"},
        {"link", 0, FLAG_SWITCH, &run.link, .help = "link all the sources into one program"},
        {"limit", 0, FLAG_NUMBER, &run.limit, "N", "take the first N programs of each dataset",
         .least = 1},
        {"at-once", 0, FLAG_NUMBER, &run.at_once, "N",
         "programs under search together (default: one per 4 workers)", .least = 1,
         .most = MOST_AT_ONCE},
        {"output", 'o', FLAG_TEXT, &run.output, "OUT",
         .help = "write the best module to a .bc or .ll file, or into a folder"},
        {"results", 0, FLAG_TEXT, &run.files.results_path, "FILE",
         .help = "add each result, as a line of JSON, when it is known"},
        {"resume", 0, FLAG_SWITCH, &run.files.resume,
         .help = "skip programs that --results has, with this content and these settings"},
        {"csv", 0, FLAG_TEXT, &run.files.csv_path, "FILE",
         .help = "write the results in CompilerGym's format"},
        {"report", 0, FLAG_TEXT, &run.files.report_path, "FILE", .help = "write an HTML page"},
        {"json", 0, FLAG_SWITCH, &run.json, .help = "print a line of JSON for each program"},
        {"quiet", 'q', FLAG_SWITCH, &run.meter.line.quiet, .help = "show no progress"},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet search",
        .operands = "PROGRAM...",
        .about =
            "Searches for the pass sequence that leaves each program smallest.\n"
            "PROGRAM is a .c, .cc, .cpp, .ll, .bc or .toml file, a URI such as builtin-v0/sort,\n"
            "a dataset or a folder. Ctrl-C gives the best result so far and a complete log.",
        .examples = "  optfleet search prog.c --budget 20s --log run.db -o prog.bc\n"
                    "  optfleet search --link main.c util.c -Iinclude -DNDEBUG -o app.bc\n"
                    "  optfleet search builtin-v0 --results all.jsonl --resume --report all.html\n",
        .groups = {flags, run.cli.source_flags, run.cli.fleet_flags},
    };
    int exit_status = EXIT_SUCCESS;
    if (flags_parse(&usage, argc, argv, &run.operands, &exit_status)) {
        exit_status = run.operands.count
                          ? run_to_exit(&run)
                          : flags_misuse(&usage, "name a program, such as builtin-v0/sort");
    }
    argv_release(&run.operands);
    argv_release(&run.starts);
    return cli_finish(&run.cli, exit_status);
}
