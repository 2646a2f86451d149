#include "cli/cli.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "cli/views.h"
#include "common/os/diag.h"
#include "common/os/file.h"

#include <stdio.h>

typedef struct {
    cli_t cli;
    argv_t paths;
    argv_t actions;
    argv_t spaces;
    views_t views;
    const char *output;
    bool json;
    optfleet_program_t *program;
    optfleet_env_t *env;
    bool failed;
} eval_t;

static void split_words(argv_t *words, const char *separators) {
    argv_t parts = {0};
    for (size_t i = 0; i < words->count; i++) {
        const char *word = words->words[i]; // which may be from "$(cat FILE)"
        const char *at = slice_skip_bom((slice_t){word, strlen(word)}).data;
        for (at += strspn(at, separators); *at; at += strspn(at, separators)) {
            size_t size = strcspn(at, separators);
            argv_add(&parts, "%.*s", (int)size, at);
            at += size;
        }
    }
    argv_release(words);
    *words = parts;
}

static cJSON *describe(const eval_t *eval, const optfleet_result_t *result) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "benchmark", optfleet_program_name(eval->program));
    cJSON_AddItemToObject(json, "actions", json_of_actions(eval->env));
    cJSON_AddStringToObject(json, "state_id", optfleet_env_state(eval->env).text);
    cJSON_AddStringToObject(json, "outcome", optfleet_outcome_name(result->outcome));
    cJSON_AddStringToObject(json, "message", result->message);
    cJSON_AddItemToObject(json, "failed_at",
                          eval->failed ? cJSON_CreateNumber((double)result->passed)
                                       : cJSON_CreateNull());
    cJSON *observations = cJSON_AddObjectToObject(json, "observations");
    for (size_t i = 0; i < result->value_count; i++) {
        if (!cJSON_GetObjectItemCaseSensitive(observations, eval->spaces.words[i])) {
            cJSON_AddItemToObject(
                observations, eval->spaces.words[i],
                views_render(&eval->views, eval->spaces.words[i], &result->values[i]));
        }
    }
    return json;
}

static void print_field(const cJSON *field) {
    SCOPED_TEXT printed = cJSON_IsString(field) ? NULL : cJSON_PrintUnformatted(field);
    const char *text = printed ? printed : field->valuestring;
    printf("%s:%c%s\n", field->string, strchr(text, '\n') ? '\n' : ' ', text);
}

static void print_result(const eval_t *eval, const optfleet_result_t *result) {
    cJSON *json = describe(eval, result);
    if (eval->json) {
        json_print(&json);
        return;
    }
    print_field(cJSON_GetObjectItem(json, "state_id"));
    print_field(cJSON_GetObjectItem(json, "outcome"));
    for (cJSON *at = cJSON_GetObjectItem(json, "observations")->child; at; at = at->next) {
        print_field(at);
    }
    cJSON_Delete(json);
}

static status_t take_actions(eval_t *eval, const optfleet_result_t **result, err_t *err) {
    optfleet_action_t *actions = memory_new(eval->actions.count, sizeof *actions);
    for (size_t i = 0; i < eval->actions.count; i++) {
        actions[i].text = eval->actions.words[i];
    }
    optfleet_request_t request = {
        .size = sizeof request,
        .actions = actions,
        .action_count = eval->actions.count,
        .observe = (const char *const *)eval->spaces.words,
        .observe_count = eval->spaces.count,
    };
    status_t status = optfleet_env_run(eval->env, &request, result, err);
    free(actions);
    return status;
}

static status_t run(eval_t *eval, err_t *err) {
    for (size_t i = 0; i < eval->spaces.count; i++) {
        TRY(views_prepare(&eval->views, eval->spaces.words[i], err));
    }
    TRY(outputs_add(&eval->cli.outputs, "-o", eval->output, err));
    TRY(outputs_spare_programs(&eval->cli.outputs, &eval->paths, err));
    if (eval->output) {
        TRY(file_check_writable(eval->output, err));
    }
    TRY(cli_open(&eval->cli, err));
    TRY(cli_load(&eval->cli, eval->paths.words, eval->paths.count, &eval->program, err));
    optfleet_env_options_t options = {.size = sizeof options, .reward = "IrInstructionCount"};
    TRY(optfleet_env_new(eval->cli.fleet, &options, &eval->env, err));
    TRY(optfleet_env_reset(eval->env, eval->program, NULL, err));
    const optfleet_result_t *result = NULL;
    TRY(take_actions(eval, &result, err));
    eval->failed = result->outcome != OPTFLEET_PASS;
    print_result(eval, result);
    if (eval->failed) {
        if (result->outcome == OPTFLEET_OPT_FAILED) {
            diag("eval", "action %zu, '%s', failed: %s", result->passed,
                 eval->actions.words[result->passed], result->message);
        } else {
            diag("eval", "after the actions, %s", result->message);
        }
        return OPTFLEET_OK;
    }
    return eval->output ? cli_save(eval->env, eval->output, err) : OPTFLEET_OK;
}

static int run_to_exit(eval_t *eval) {
    split_words(&eval->actions, " \t\r\n");
    split_words(&eval->spaces, ", \t\r\n");
    if (eval->spaces.count == 0) {
        argv_add(&eval->spaces, "IrInstructionCount");
    }
    err_t err;
    int exit_status = cli_report_error(&eval->cli, run(eval, &err), &err);
    views_release(&eval->views);
    optfleet_env_destroy(&eval->env);
    optfleet_program_destroy(&eval->program);
    return eval->failed ? EXIT_FAILURE : exit_status;
}

int eval_command(int argc, char **argv) {
    eval_t eval = {0};
    cli_init(&eval.cli, "eval");
    eval.cli.outputs.argv = argv;
    const flag_t flags[] = {
        {"actions", 0, FLAG_WORDS, &eval.actions, "'A B ...'",
         .help = "indices, flags or pipelines, separated by blanks"},
        {"observe", 0, FLAG_WORDS, &eval.spaces, "SPACE,...",
         .help = "such as Autophase, InstCount or Ir (default: IrInstructionCount)"},
        {"output", 'o', FLAG_TEXT, &eval.output, "OUT",
         .help = "write the module: as text if OUT ends in .ll, or else as bitcode"},
        {"json", 0, FLAG_SWITCH, &eval.json, .help = "print JSON"},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet eval",
        .operands = "PROGRAM [SOURCE...]",
        .about = "Applies actions to a program, and prints the state's id and observations.\n"
                 "PROGRAM is a .c, .cc, .cpp, .ll or .bc file, or a URI such as builtin-v0/sort.\n"
                 "Further sources are linked with it. If a step fails, no file is written.",
        .examples = "  optfleet eval prog.c --actions '-mem2reg -gvn 53' --observe Autophase\n"
                    "  optfleet eval main.c util.c -Iinclude --actions 'default<Oz>' -o out.ll\n",
        .groups = {flags, eval.cli.source_flags, eval.cli.fleet_flags},
    };
    int exit_status = EXIT_SUCCESS;
    if (flags_parse(&usage, argc, argv, &eval.paths, &exit_status)) {
        exit_status =
            eval.paths.count ? run_to_exit(&eval) : flags_misuse(&usage, "name a program");
    }
    argv_release(&eval.paths);
    argv_release(&eval.actions);
    argv_release(&eval.spaces);
    return cli_finish(&eval.cli, exit_status);
}
