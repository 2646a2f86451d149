// `optfleet validate`: keeps a window of claims in flight, and reports them in order.
#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/validate/claims.h"
#include "cli/validate/reproducer.h"
#include "client/env/program.h"
#include "client/env/run_order.h"
#include "common/os/diag.h"
#include "common/os/file.h"

#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

#define PROGRAMS_KEPT_BYTES (512 * MIB)

enum { MOST_IN_FLIGHT = 128 };

// One claim under way.
typedef struct {
    const claim_t *claim;
    optfleet_env_t *start;
    optfleet_env_t *env;
    replay_t replay;
    err_t error; // of its program or its actions
    finding_t finding;
} case_t;

typedef struct {
    cli_t cli;
    argv_t operands;
    argv_t actions;
    argv_t sanitizers;
    const char *reward;
    const char *output;
    bool no_run;
    bool no_shrink;
    bool json;

    claims_t claims;
    table_t *programs;
    optfleet_env_t *model;
    case_t cases[MOST_IN_FLIGHT];
    size_t failed;
} validation_t;

static void release_program(void *value) {
    optfleet_program_t *program = value;
    optfleet_program_destroy(&program);
}

// Flags on the command line replace those that a result names.
static status_t load(validation_t *validation, const claim_t *claim, optfleet_program_t **program,
                     err_t *err) {
    argv_t given = validation->cli.cflags;
    validation->cli.cflags = given.count ? given : claim->cflags;
    status_t status =
        cli_load(&validation->cli, claim->inputs.words, claim->inputs.count, program, err);
    validation->cli.cflags = given;
    if (status != OPTFLEET_OK) {
        optfleet_program_destroy(program);
    }
    return status;
}

// Borrows from the table.
static status_t find_program(validation_t *validation, const claim_t *claim,
                             optfleet_program_t **program, err_t *err) {
    SCOPED_BUFFER key = {0};
    buffer_append_text(&key, claim->benchmark);
    for (size_t i = 0; i < claim->cflags.count; i++) {
        buffer_append(&key, "", 1);
        buffer_append_text(&key, claim->cflags.words[i]);
    }
    *program = table_get(validation->programs, buffer_slice(&key));
    if (!*program) {
        TRY(load(validation, claim, program, err));
        const optfleet_source_t *source = (*program)->source;
        table_put(validation->programs, buffer_slice(&key), *program,
                  source->bytes + (source->manifest ? source->manifest->input_bytes : 0));
    }
    return OPTFLEET_OK;
}

static status_t begin(validation_t *validation, case_t *one, bool may_run, err_t *err) {
    optfleet_program_t *program = NULL;
    TRY(find_program(validation, one->claim, &program, err));
    one->start = optfleet_env_fork(validation->model);
    one->replay =
        (replay_t){one->start, program->source->manifest && may_run && !one->claim->unrunnable};
    TRY(optfleet_env_reset(one->start, program, NULL, err));
    return replay_send(one->replay, &one->claim->actions, &one->env, err);
}

// The tolerances are CompilerGym's.
static bool rewards_differ(double a, double b) {
    return fabs(a - b) > fmax(1e-5 * fmax(fabs(a), fabs(b)), 1e-10);
}

// Stops at the first sanitizer that finds something, and leaves its name in the replay.
static status_t examine(const validation_t *validation, case_t *one, err_t *err) {
    TRY(replay_receive(&one->env, &one->finding, err));
    for (size_t i = 0; i < validation->sanitizers.count; i++) {
        if (one->finding.outcome == OPTFLEET_PASS && one->replay.runs) {
            one->replay.sanitizer = validation->sanitizers.words[i];
            TRY(replay_run(one->replay, &one->claim->actions, &one->finding, err));
        }
    }
    return OPTFLEET_OK;
}

// Returns the verdict's name, and puts its reason in `message`.
static const char *judge(const case_t *one, err_t *message) {
    const claim_t *claim = one->claim;
    const finding_t *finding = &one->finding;
    *message = one->error;
    if (one->error.status != OPTFLEET_OK) {
        return "ERROR";
    }
    if (finding->outcome == OPTFLEET_PASS && rewards_differ(claim->reward, finding->reward)) {
        err_format(message, OPTFLEET_FAILED, "the reward is %.9g, not %.9g", finding->reward,
                   claim->reward);
        return "WRONG_REWARD";
    }
    if (finding->outcome == OPTFLEET_PASS && claim->state_id &&
        strcmp(claim->state_id, finding->state.text) != 0) {
        err_format(message, OPTFLEET_FAILED, "the state is %s, not %.40s", finding->state.text,
                   claim->state_id);
        return "WRONG_STATE";
    }
    err_format(message, OPTFLEET_OK, "%s", finding->message);
    return OUTCOME_NAMES[finding->outcome];
}

static cJSON *describe(const case_t *one) {
    err_t message;
    const char *outcome = judge(one, &message);
    bool replayed = !one->error.status && one->finding.outcome != OPTFLEET_OPT_FAILED;
    cJSON *json = cJSON_CreateObject();
    cJSON_AddItemToObject(json, "benchmark", json_of_slice(slice_of(one->claim->benchmark)));
    cJSON_AddItemToObject(json, "actions", json_of_words(&one->claim->actions));
    cJSON_AddBoolToObject(json, "valid", strcmp(outcome, "PASS") == 0);
    cJSON_AddStringToObject(json, "outcome", outcome);
    cJSON_AddItemToObject(json, "message", json_of_slice(slice_of(message.message)));
    cJSON_AddStringToObject(json, "state_id", one->finding.state.text);
    cJSON_AddNumberToObject(json, "reward", replayed ? one->finding.reward : NAN);
    cJSON_AddBoolToObject(json, "output_checked", replayed && one->replay.runs);
    if (one->finding.outcome != OPTFLEET_PASS && one->replay.sanitizer) {
        cJSON_AddStringToObject(json, "sanitizer", one->replay.sanitizer);
    }
    return json;
}

static char *choose_folder(const validation_t *validation, const case_t *one) {
    if (validation->claims.count == 1 && reproducer_fits(validation->output)) {
        return text_copy(slice_of(validation->output));
    }
    size_t number = (size_t)(one->claim - validation->claims.at) + 1;
    SCOPED_TEXT stem = text_format("%s/%zu", validation->output, number);
    return file_unused_name(stem, "");
}

static status_t explain(const validation_t *validation, case_t *one, cJSON *json, err_t *err) {
    SCOPED_ARGV minimal = {0};
    for (size_t i = 0; i < one->claim->actions.count; i++) {
        argv_add(&minimal, "%s", one->claim->actions.words[i]);
    }
    one->replay.runs = one->replay.runs && one->finding.outcome != OPTFLEET_OPT_FAILED;
    status_t status = OPTFLEET_OK;
    if (!validation->no_shrink) {
        status = replay_shrink(one->replay, one->finding.outcome, &minimal, err);
        cJSON_AddItemToObject(json, "minimal_actions", json_of_words(&minimal));
    }
    if (status == OPTFLEET_OK && validation->output) {
        SCOPED_TEXT folder = choose_folder(validation, one);
        status = reproducer_write(folder, one->replay, &minimal, &one->finding, err);
        cJSON_AddItemToObject(json, "reproducer",
                              status ? cJSON_CreateNull() : json_of_slice(slice_of(folder)));
    }
    return status;
}

static const char *text_at(const cJSON *json, const char *key) {
    return cJSON_GetStringValue(cJSON_GetObjectItem(json, key));
}

static void print_case(const cJSON *json) {
    if (cJSON_IsTrue(cJSON_GetObjectItem(json, "valid"))) {
        printf("ok    %s: reward %.6g, output %s\n", text_at(json, "benchmark"),
               json_number(json, "reward"),
               cJSON_IsTrue(cJSON_GetObjectItem(json, "output_checked")) ? "right" : "not checked");
        return;
    }
    printf("FAIL  %s: %s: %s\n", text_at(json, "benchmark"), text_at(json, "outcome"),
           text_at(json, "message"));
    if (text_at(json, "sanitizer")) {
        printf("      under the %s sanitizer\n", text_at(json, "sanitizer"));
    }
    const cJSON *minimal = cJSON_GetObjectItem(json, "minimal_actions");
    if (minimal) {
        printf("      %s", minimal->child ? "shrunk to:" : "it fails with no action at all");
        for (const cJSON *at = minimal->child; at; at = at->next) {
            printf(" %s", at->valuestring);
        }
        printf("\n");
    }
    if (text_at(json, "reproducer")) {
        printf("      reproducer: %s/reproduce.sh\n", text_at(json, "reproducer"));
    }
}

static void release_case(case_t *one) {
    optfleet_env_destroy(&one->env);
    optfleet_env_destroy(&one->start);
}

// A fault of one claim is its verdict. One of the fleet ends the command.
static status_t report_or_stop(case_t *one, status_t status, err_t *err) {
    one->error = status == OPTFLEET_OK ? (err_t){0} : *err;
    bool fatal = status == OPTFLEET_UNAVAILABLE || status == OPTFLEET_INTERRUPTED ||
                 status == OPTFLEET_REFUSED;
    return fatal ? status : OPTFLEET_OK;
}

static status_t conclude(validation_t *validation, case_t *one, err_t *err) {
    if (one->error.status == OPTFLEET_OK) {
        TRY(report_or_stop(one, examine(validation, one, err), err));
    }
    cJSON *json = describe(one);
    bool broken = !one->error.status && one->finding.outcome != OPTFLEET_PASS;
    status_t status = broken ? explain(validation, one, json, err) : OPTFLEET_OK;
    validation->failed += !cJSON_IsTrue(cJSON_GetObjectItem(json, "valid"));
    if (validation->json) {
        json_print(&json);
    } else {
        print_case(json);
        (void)fflush(stdout);
    }
    cJSON_Delete(json);
    release_case(one);
    return status;
}

static status_t read_claims(validation_t *validation, err_t *err) {
    for (size_t i = 0; i < validation->sanitizers.count; i++) {
        TRY(run_order_find_sanitizer(validation->sanitizers.words[i], &(sanitizer_t){0}, err));
    }
    for (size_t i = 0; i < validation->operands.count; i++) {
        const char *operand = validation->operands.words[i];
        if (claims_is_file(operand)) {
            TRY(claims_read(&validation->claims, operand, err));
        } else if (validation->actions.count == 0) {
            claims_add(&validation->claims, operand, "");
        }
        for (size_t k = 0; k < validation->actions.count && !claims_is_file(operand); k++) {
            claims_add(&validation->claims, operand, validation->actions.words[k]);
        }
    }
    return validation->claims.count
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_FAILED, "there are no results to check");
}

static status_t check_flags(const validation_t *validation, err_t *err) {
    bool has_program = false;
    for (size_t i = 0; i < validation->operands.count; i++) {
        has_program = has_program || !claims_is_file(validation->operands.words[i]);
    }
    if (validation->actions.count > 0 && !has_program) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "a file of results has its own sequences; give --actions with a program");
    }
    if (validation->sanitizers.count > 0 && validation->no_run) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "--sanitizer needs a run; leave out --no-run");
    }
    struct stat info;
    if (validation->output && stat(validation->output, &info) == 0 && !S_ISDIR(info.st_mode)) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "-o names a folder, and %s is a file",
                       validation->output);
    }
    return OPTFLEET_OK;
}

static status_t use_reward(validation_t *validation, const char *reward, err_t *err) {
    optfleet_env_options_t options = {.size = sizeof options, .reward = reward};
    optfleet_env_destroy(&validation->model);
    return optfleet_env_new(validation->cli.fleet, &options, &validation->model, err);
}

// A CSV does not name its reward space. Its first reward that tells them apart decides for all
// rows.
static status_t choose_reward(validation_t *validation, err_t *err) {
    static const char *const REWARDS[] = {
        "IrInstructionCountOz", "IrInstructionCountOz?clang=0", "ObjectTextSizeOz", "TextSizeOz",
        "ObjectCodeSizeOz",     "ObjectReadOnlySizeOz",         "ObjectDataSizeOz", "ObjectSizeOz"};
    const claim_t *claim = NULL;
    for (size_t i = validation->claims.count; i-- > 0 && !validation->reward;) {
        double reward = validation->claims.at[i].reward;
        bool usable = !isnan(reward) && reward != 0 && (reward != 1 || !claim);
        claim = usable ? &validation->claims.at[i] : claim;
    }
    for (size_t i = 0; claim && i < COUNT_OF(REWARDS); i++) {
        TRY(use_reward(validation, REWARDS[i], err));
        case_t one = {claim};
        status_t status = begin(validation, &one, false, err);
        status = status == OPTFLEET_OK ? replay_receive(&one.env, &one.finding, err) : status;
        release_case(&one);
        TRY(report_or_stop(&one, status, err));
        if (status != OPTFLEET_OK) {
            break;
        }
        if (!rewards_differ(claim->reward, one.finding.reward)) {
            if (i > 0) {
                diag("validate", "checking the rewards as %s, which fits %s", REWARDS[i],
                     claim->benchmark);
            }
            return OPTFLEET_OK;
        }
    }
    return use_reward(validation, validation->reward ? validation->reward : REWARDS[0], err);
}

static status_t validate_all(validation_t *validation, err_t *err) {
    TRY(check_flags(validation, err));
    TRY(read_claims(validation, err));
    TRY(cli_open(&validation->cli, err));
    TRY(choose_reward(validation, err));
    uint64_t workers = optfleet_worker_count(validation->cli.fleet);
    uint64_t window = workers < MOST_IN_FLIGHT / 2 ? 2 * workers + 1 : MOST_IN_FLIGHT;
    size_t count = validation->claims.count;
    for (size_t begun = 0, done = 0; done < count; done++) {
        for (; begun < count && begun < done + window; begun++) {
            case_t *one = &validation->cases[begun % MOST_IN_FLIGHT];
            *one = (case_t){&validation->claims.at[begun]};
            TRY(report_or_stop(one, begin(validation, one, !validation->no_run, err), err));
        }
        TRY(conclude(validation, &validation->cases[done % MOST_IN_FLIGHT], err));
    }
    if (count > 1 && !validation->json) {
        printf("%zu of %zu are valid\n", count - validation->failed, count);
    }
    return OPTFLEET_OK;
}

static int run_to_exit(validation_t *validation) {
    validation->programs = table_new(PROGRAMS_KEPT_BYTES, release_program);
    err_t err;
    int exit_status = cli_report_error(&validation->cli, validate_all(validation, &err), &err);
    for (size_t i = 0; i < MOST_IN_FLIGHT; i++) {
        release_case(&validation->cases[i]);
    }
    optfleet_env_destroy(&validation->model);
    table_destroy(&validation->programs);
    claims_release(&validation->claims);
    return exit_status || !validation->failed ? exit_status : EXIT_FAILURE;
}

int validate_command(int argc, char **argv) {
    validation_t validation = {0};
    cli_init(&validation.cli, "validate");
    const flag_t flags[] = {
        {"actions", 0, FLAG_WORDS, &validation.actions, "'A B ...'",
         .help = "a sequence to check on each PROGRAM; may be repeated"},
        {"reward", 0, FLAG_TEXT, &validation.reward, "SPACE",
         .help = "of a CSV's rewards (default: the one of a search's that fits)"},
        {"sanitizer", 0, FLAG_WORDS, &validation.sanitizers, "NAME",
         .help = "also run under address, memory or thread; may be repeated"},
        {"no-run", 0, FLAG_SWITCH, &validation.no_run, .help = "only replay; run no program"},
        {"no-shrink", 0, FLAG_SWITCH, &validation.no_shrink,
         .help = "leave a failing sequence as it is"},
        {"output", 'o', FLAG_TEXT, &validation.output, "FOLDER",
         .help = "write a reproducer of each failure, for stock LLVM tools"},
        {"json", 0, FLAG_SWITCH, &validation.json, .help = "print a line of JSON for each"},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet validate",
        .operands = "PROGRAM|RESULTS...",
        .about =
            "Replays sequences, checks their rewards, and holds each runnable program's output\n"
            "against its unoptimised build's. A sequence that fails is shrunk. RESULTS is a\n"
            ".csv in CompilerGym's format, a .jsonl from 'search --results', or - for stdin.",
        .examples = "  optfleet validate app.toml --actions '-sroa -gvn' --sanitizer address\n"
                    "  optfleet validate results.csv -o failures\n",
        .groups = {flags, validation.cli.source_flags, validation.cli.fleet_flags},
    };
    int exit_status = EXIT_SUCCESS;
    if (flags_parse(&usage, argc, argv, &validation.operands, &exit_status)) {
        exit_status = validation.operands.count
                          ? run_to_exit(&validation)
                          : flags_misuse(&usage, "name a program or a file of results");
    }
    argv_release(&validation.operands);
    argv_release(&validation.actions);
    argv_release(&validation.sanitizers);
    return cli_finish(&validation.cli, exit_status);
}
