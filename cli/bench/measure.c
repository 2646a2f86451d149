// The commands that take samples: run, init, reset, step and observations.
#include "cli/bench/batch.h"
#include "cli/bench/commands.h"
#include "cli/bench/draw.h"
#include "cli/bench/single.h"
#include "cli/bench/summary.h"
#include "common/env/space.h"
#include "common/os/diag.h"
#include "common/os/file.h"

#include <errno.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define DEFAULT_SPACES                                                                             \
    "Ir,InstCount,Autophase,Inst2vec,Programl,IrInstructionCount,ObjectTextSizeBytes,Runtime"

static const struct {
    const char *command;
    bench_context_task_t measure;
} PARTS[] = {
    {"init", single_init},
    {"reset", single_reset},
    {"step", single_step},
    {"step", batch_measure},
    {"observations", single_observations},
};

static const struct {
    const char *id;
    const char *observation;
    const char *reward;
} ENVS[] = {
    {"llvm-autophase-ic-v0", "Autophase", "IrInstructionCountOz"},
    {"llvm-v0"},
    {"llvm-ic-v0", NULL, "IrInstructionCountOz"},
    {"llvm-ir-ic-v0", "Ir", "IrInstructionCountOz"},
    {"llvm-codesize-v0", NULL, "ObjectTextSizeOz"},
    {"llvm-autophase-codesize-v0", "Autophase", "ObjectTextSizeOz"},
    {"llvm-ir-codesize-v0", "Ir", "ObjectTextSizeOz"},
};

typedef struct {
    bench_context_t bench;
    const char *command;
    const char *env;
    const char *spaces;
    const char *outdir;
    uint64_t drawn;
    bool json;

    argv_t programs;
    char *path; // of the results, with --outdir
    FILE *file;
    summary_t summary;
} suite_t;

static status_t choose_env(suite_t *suite, err_t *err) {
    SCOPED_BUFFER known = {0};
    for (size_t i = 0; i < COUNT_OF(ENVS); i++) {
        if (strcmp(suite->env, ENVS[i].id) == 0) {
            suite->bench.options =
                (optfleet_env_options_t){sizeof(optfleet_env_options_t), ENVS[i].observation,
                                         ENVS[i].reward, .continue_on_failure = true};
        }
        buffer_print(&known, "%s%s", i ? ", " : "", ENVS[i].id);
    }
    return suite->bench.options.size
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_BAD_ARGUMENT, "unknown --env '%.80s'; use %s", suite->env,
                         known.data);
}

static status_t choose_spaces(suite_t *suite, err_t *err) {
    for (const char *at = suite->spaces;; at++) {
        slice_t name = {at, strcspn(at, ",")};
        space_t space = 0;
        TRY(space_find(name, &space, err));
        argv_add(&suite->bench.spaces, "%.*s", SLICE_ARGS(name));
        at += name.size;
        if (!*at) {
            return OPTFLEET_OK;
        }
    }
}

static status_t cannot_write(const suite_t *suite, err_t *err) {
    return err_set(err, OPTFLEET_SYSTEM, "cannot write %s: %s", suite->path, strerror(errno));
}

// Named so that runs sort by time, and never replace each other.
static status_t open_results(suite_t *suite, err_t *err) {
    char stamp[32];
    time_t now = time(NULL);
    (void)strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%S", gmtime_r(&now, &(struct tm){0}));
    suite->path = text_format("%s/%s-%s-%d.jsonl", suite->outdir, stamp, suite->command, getpid());
    TRY(file_make_parents(suite->path, err));
    suite->file = fopen(suite->path, "ae");
    return suite->file ? OPTFLEET_OK : cannot_write(suite, err);
}

static status_t report(suite_t *suite, const char *program, err_t *err) {
    cJSON *result = suite->bench.result;
    cJSON_AddStringToObject(result, "env", suite->env);
    cJSON_AddNumberToObject(result, "seed", (double)suite->bench.workload.seed);
    summary_add(&suite->summary, result);
    SCOPED_TEXT line = memory_check(cJSON_PrintUnformatted(result));
    bool saved = !suite->file || (fprintf(suite->file, "%s\n", line) > 0 && !fflush(suite->file));
    status_t status = saved ? OPTFLEET_OK : cannot_write(suite, err);
    const cJSON *instructions = cJSON_GetObjectItem(result, "instructions");
    if (suite->json) {
        puts(line);
    } else if (instructions) {
        printf("%s: %.0f instructions\n", program, instructions->valuedouble);
        batch_print(result);
    }
    (void)fflush(stdout);
    return status;
}

static status_t measure_program(suite_t *suite, char *program, err_t *err) {
    TRY(bench_context_take(&suite->bench, program, err));
    const char *skipped = cJSON_GetStringValue(cJSON_GetObjectItem(suite->bench.result, "skipped"));
    if (skipped) {
        diag("bench", "skipped %s: %s", program, skipped);
    }
    for (size_t i = 0; i < COUNT_OF(PARTS) && !skipped; i++) {
        if (strcmp(suite->command, "run") == 0 || strcmp(suite->command, PARTS[i].command) == 0) {
            TRY(PARTS[i].measure(&suite->bench, err));
        }
    }
    return report(suite, program, err);
}

static status_t measure_all(suite_t *suite, argv_t *operands, err_t *err) {
    TRY(choose_env(suite, err));
    TRY(choose_spaces(suite, err));
    if (operands->count == 0) {
        argv_add(operands, "builtin-v0");
    }
    TRY(draw_programs(operands, suite->drawn, suite->bench.workload.seed, &suite->programs, err));
    TRY(suite->outdir ? open_results(suite, err) : OPTFLEET_OK);
    for (size_t i = 0; i < suite->programs.count; i++) {
        status_t status = measure_program(suite, suite->programs.words[i], err);
        bench_context_drop(&suite->bench);
        TRY(status);
    }
    return OPTFLEET_OK;
}

static int run(suite_t *suite, argv_t *operands) {
    err_t err;
    int exit_status = cli_report_error(&suite->bench.cli, measure_all(suite, operands, &err), &err);
    if (exit_status == EXIT_SUCCESS && suite->summary.skipped == suite->summary.programs) {
        exit_status = EXIT_FAILURE; // each has had its line
    }
    if (exit_status == EXIT_SUCCESS && !suite->json) {
        summary_print(&suite->summary, false);
    }
    if (suite->file) {
        (void)fclose(suite->file);
    }
    free(suite->path);
    summary_release(&suite->summary);
    argv_release(&suite->programs);
    argv_release(&suite->bench.spaces);
    return exit_status;
}

static int parse_and_run(suite_t *suite, const flag_t *flags, int argc, char **argv) {
    char command[40];
    text_print(command, sizeof command, "optfleet bench %s", suite->command);
    const usage_t usage = {
        .command = command,
        .operands = "[PROGRAM | DATASET]...",
        .about = "Times private fleets, uncached and cached apart, by default on builtin-v0.\n"
                 "Failures are counted, and a program that cannot be loaded is skipped.",
        .examples = "  optfleet bench run builtin-v0 csmith-v0 --num-benchmarks 6 --outdir base\n"
                    "  optfleet bench step builtin-v0/image prog.c\n",
        .groups = {flags, suite->bench.cli.source_flags},
    };
    SCOPED_ARGV operands = {0};
    int exit_status = EXIT_SUCCESS;
    if (flags_parse(&usage, argc, argv, &operands, &exit_status)) {
        exit_status = run(suite, &operands);
    }
    return cli_finish(&suite->bench.cli, exit_status);
}

int bench_measure_command(int argc, char **argv) {
    suite_t suite = {.bench = {.workload = {.envs = 64, .steps = 45}, .repeats = 10, .runs = 5},
                     .command = argv[0],
                     .env = ENVS[0].id,
                     .spaces = DEFAULT_SPACES,
                     .drawn = 4};
    bench_context_t *bench = &suite.bench;
    cli_init(&bench->cli, "bench");
    bench->cli.options.endpoint = NULL; // only a private fleet's cache and CPU are under control
    flag_t workers = cli_flag(&bench->cli, "workers");
    workers.letter = 'j';
    const flag_t flags[] = {
        {"n", 'n', FLAG_NUMBER, &bench->repeats, "N",
         "starts, resets, episodes or observations a program (default: 10)", 1, 100000},
        workers,
        {"env", 0, FLAG_TEXT, &suite.env, "ID", .help = "(default: llvm-autophase-ic-v0)"},
        {"num-benchmarks", 0, FLAG_NUMBER, &suite.drawn, "N",
         "programs to draw, evenly, from the datasets (default: 4)", 1, 1000000},
        {"seed", 0, FLAG_NUMBER, &bench->workload.seed, "N", "of programs and actions (default: 0)",
         .most = UINT32_MAX},
        {"outdir", 0, FLAG_TEXT, &suite.outdir, "FOLDER", .help = "add a file of raw samples here"},
        {"observation-spaces", 0, FLAG_TEXT, &suite.spaces, "SPACE,...",
         .help = "(default: eight, from Ir to Runtime)"},
        {"steps", 0, FLAG_NUMBER, &bench->workload.steps, "N", "in an episode (default: 45)", 1,
         1000},
        {"envs", 0, FLAG_NUMBER, &bench->workload.envs, "N", "in a batch (default: 64)", 1, 1024},
        {"runs", 0, FLAG_NUMBER, &bench->runs, "N", "of that batch (default: 5)", 1,
         BENCH_CONTEXT_MOST_RUNS},
        cli_flag(&bench->cli, "step-timeout"),
        {"json", 0, FLAG_SWITCH, &suite.json, .help = "print a line of JSON for each program"},
        {0},
    };
    return parse_and_run(&suite, flags, argc, argv);
}
