#include "cli/client.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "common/os/file.h"
#include "common/os/signals.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINE_INTERVAL_MS = 2000 };

typedef struct {
    client_t client;
    optfleet_search_options_t options;
    argv_t paths;
    const char *output;
    bool link;
    bool json;
    bool quiet;
} command_line_t;

// The search of one program.
typedef struct {
    const command_line_t *line;
    char *output;
    optfleet_program_t *program;
    optfleet_env_t *best;
    optfleet_progress_t progress;
    uint64_t next_line_ms;
    bool line_is_open;
} hunt_t;

static double gain_of(const optfleet_progress_t *progress) {
    return progress->best > 0 ? (double)progress->baseline / (double)progress->best : 1;
}

// On a terminal one line is redrawn. Elsewhere a new one is added now and then.
static void on_progress(const optfleet_progress_t *progress, void *opaque) {
    hunt_t *hunt = opaque;
    hunt->progress = *progress;
    bool terminal = isatty(STDERR_FILENO);
    if (hunt->line->quiet || progress->finished ||
        (!terminal && progress->elapsed_ms < hunt->next_line_ms)) {
        return;
    }
    hunt->next_line_ms = progress->elapsed_ms + LINE_INTERVAL_MS;
    hunt->line_is_open = terminal;
    (void)fprintf(stderr,
                  "%s%5.1f s  best %" PRId64 "  -Oz %" PRId64 " (%.3fx)  %" PRIu64
                  " candidates  %" PRIu64 " steps%s",
                  terminal ? "\r" : "", (double)progress->elapsed_ms / 1000, progress->best,
                  progress->baseline, gain_of(progress), progress->evaluations, progress->steps,
                  terminal ? "\033[K" : "\n");
}

static void print_json(const hunt_t *hunt) {
    const optfleet_progress_t *progress = &hunt->progress;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "benchmark", optfleet_program_name(hunt->program));
    cJSON_AddItemToObject(json, "actions", json_of_actions(hunt->best));
    cJSON_AddStringToObject(json, "state_id", optfleet_env_state(hunt->best).text);
    cJSON_AddNumberToObject(json, "initial", (double)progress->initial);
    cJSON_AddNumberToObject(json, "baseline", (double)progress->baseline);
    cJSON_AddNumberToObject(json, "best", (double)progress->best);
    cJSON_AddNumberToObject(json, "evaluations", (double)progress->evaluations);
    cJSON_AddNumberToObject(json, "steps", (double)progress->steps);
    cJSON_AddNumberToObject(json, "seconds", (double)progress->elapsed_ms / 1000);
    cJSON_AddBoolToObject(json, "interrupted", progress->interrupted);
    json_print(&json);
}

static void print_text(const hunt_t *hunt) {
    const optfleet_progress_t *progress = &hunt->progress;
    printf("%s\n", optfleet_program_name(hunt->program));
    printf("  -O0      %" PRId64 " instructions\n", progress->initial);
    printf("  -Oz      %" PRId64 "\n", progress->baseline);
    printf("  best     %" PRId64 " (-Oz / best = %.3f)\n", progress->best, gain_of(progress));
    printf("  actions  '");
    cJSON *actions = json_of_actions(hunt->best);
    for (const cJSON *at = actions->child; at; at = at->next) {
        printf("%s%s", at->valuestring, at->next ? " " : "");
    }
    cJSON_Delete(actions);
    printf("'\n  state    %s\n", optfleet_env_state(hunt->best).text);
    printf("  tried    %" PRIu64 " candidates, %" PRIu64 " steps, in %.1f s%s\n",
           progress->evaluations, progress->steps, (double)progress->elapsed_ms / 1000,
           progress->interrupted ? " (interrupted)" : "");
    (void)fflush(stdout);
}

static status_t run_hunt(command_line_t *line, char *const *paths, size_t count, hunt_t *hunt,
                         err_t *err) {
    if (hunt->output) {
        TRY(file_check_writable(hunt->output, err));
    }
    TRY(client_load(&line->client, paths, count, &hunt->program, err));
    line->options.progress_context = hunt;
    status_t status = optfleet_search(hunt->program, &line->options, &hunt->best, err);
    if (hunt->line_is_open) {
        (void)fputs("\r\033[K", stderr);
    }
    TRY(status);
    (line->json ? print_json : print_text)(hunt);
    line->client.stops_handled = signals_stop_count();
    return hunt->output ? client_save(hunt->best, hunt->output, err) : OPTFLEET_OK;
}

static bool is_folder(const char *path) {
    struct stat info;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

static slice_t stem_of(const char *path) {
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    return (slice_t){name, dot ? (size_t)(dot - name) : strlen(name)};
}

static status_t search_one(command_line_t *line, char *const *paths, size_t count, err_t *err) {
    hunt_t hunt = {.line = line};
    if (line->output && is_folder(line->output)) {
        hunt.output = text_format("%s/%.*s.bc", line->output, SLICE_ARGS(stem_of(paths[0])));
    } else if (line->output) {
        hunt.output = text_copy(slice_of(line->output));
    }
    status_t status = run_hunt(line, paths, count, &hunt, err);
    optfleet_env_destroy(&hunt.best);
    optfleet_program_destroy(&hunt.program);
    free(hunt.output);
    return status;
}

// A program that fails is reported, and the others go on.
static int search_all(command_line_t *line) {
    err_t err;
    status_t status = client_open(&line->client, &err);
    int exit_status = client_complain(&line->client, status, &err);
    size_t group = line->link ? line->paths.count : 1;
    for (size_t at = 0; at < line->paths.count && exit_status != EXIT_MISUSE &&
                        line->client.fleet && status != OPTFLEET_UNAVAILABLE;
         at += group) {
        status = search_one(line, line->paths.words + at, group, &err);
        if (status != OPTFLEET_OK) {
            exit_status = client_complain(&line->client, status, &err);
        }
        if (signals_stop_count() > 0) {
            break;
        }
    }
    return exit_status;
}

static int check_and_search(command_line_t *line, const usage_t *usage) {
    const argv_t *paths = &line->paths;
    if (paths->count == 0) {
        return flags_misuse(usage, "name a program, such as builtin-v0/sort");
    }
    bool several_outputs = line->output && !line->link && paths->count > 1;
    if (several_outputs && !is_folder(line->output)) {
        return flags_misuse(usage, "for several programs -o names a folder; to link the sources "
                                   "into one program, add --link");
    }
    for (size_t i = 0; several_outputs && i < paths->count; i++) {
        for (size_t j = 0; j < i; j++) {
            if (slice_equal(stem_of(paths->words[i]), stem_of(paths->words[j]))) {
                return flags_misuse(usage,
                                    "%s and %s would be written to one file; search them "
                                    "apart",
                                    paths->words[j], paths->words[i]);
            }
        }
    }
    return search_all(line);
}

int search_command(int argc, char **argv) {
    command_line_t line = {.options = {.size = sizeof line.options, .progress = on_progress}};
    client_init(&line.client, "search");
    const flag_t flags[] = {
        {"budget", 0, FLAG_DURATION, &line.options.budget_ms, "TIME",
         .help = "for each program (default: 10s)"},
        {"evaluations", 0, FLAG_NUMBER, &line.options.max_evaluations, "N",
         "stop after N candidates; alone, this makes a search repeatable", .least = 1},
        {"seed", 0, FLAG_NUMBER, &line.options.seed, "N", .help = "(default: 0)"},
        {"objective", 0, FLAG_TEXT, &line.options.objective, "SPACE",
         .help = "the cost to lower (default: IrInstructionCount)"},
        {"unsafe", 0, FLAG_SWITCH, &line.options.unsafe,
         .help = "also try actions that can change what a program does"},
        {"link", 0, FLAG_SWITCH, &line.link, .help = "link all the sources into one program"},
        {"output", 'o', FLAG_TEXT, &line.output, "OUT",
         .help = "write the best module to a .bc or .ll file, or into a folder"},
        {"json", 0, FLAG_SWITCH, &line.json, .help = "print a line of JSON for each program"},
        {"quiet", 'q', FLAG_SWITCH, &line.quiet, .help = "show no progress"},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet search",
        .operands = "PROGRAM...",
        .about = "Searches for the pass sequence that leaves each program smallest.\n"
                 "PROGRAM is a .c, .cc, .cpp, .ll or .bc file, or a URI such as builtin-v0/sort.\n"
                 "Ctrl-C ends the search with the best result so far and a complete log.",
        .examples = "  optfleet search prog.c --budget 20s --log run.db -o prog.bc\n"
                    "  optfleet search --link main.c util.c -Iinclude -DNDEBUG -o app.bc\n",
        .groups = {flags, line.client.source_flags, line.client.fleet_flags},
    };
    int exit_status = EXIT_SUCCESS;
    if (flags_parse(&usage, argc, argv, &line.paths, &exit_status)) {
        exit_status = check_and_search(&line, &usage);
    }
    argv_release(&line.paths);
    return client_finish(&line.client, exit_status);
}
