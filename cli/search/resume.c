#include "cli/search/resume.h"

#include "client/env/program.h"

#include <inttypes.h>

static void add_word(buffer_t *text, const char *word) {
    buffer_append(text, word, strlen(word) + 1);
}

// The starting state stands for all sources and headers. The flags count too, since a result has
// figures of clang's own; and the fleet's LLVM and CPU, since they decide what the actions do.
static digest_t identify(const cli_t *cli, const optfleet_program_t *program) {
    const manifest_t *manifest = program->source->manifest;
    SCOPED_BUFFER text = {0};
    add_word(&text, digest_hex(&program->start).text);
    add_word(&text, manifest ? digest_hex(&manifest->id).text : "");
    add_word(&text, link_fingerprint(program->shard->link));
    for (size_t i = 0; i < cli->cflags.count; i++) {
        add_word(&text, cli->cflags.words[i]);
    }
    return digest_of(buffer_slice(&text));
}

void resume_stamp(cJSON *result, const cli_t *cli, const optfleet_program_t *program,
                  const optfleet_search_options_t *options) {
    digest_t id = identify(cli, program);
    cJSON_AddStringToObject(result, "program_id", digest_hex(&id).text);
    cJSON *settings = cJSON_AddObjectToObject(result, "settings");
    char seed[24]; // a double would not hold every one
    text_print(seed, sizeof seed, "%" PRIu64, options->seed);
    cJSON_AddStringToObject(settings, "seed", seed);
    cJSON_AddStringToObject(settings, "strategy", options->strategy ? options->strategy : "guided");
    cJSON_AddBoolToObject(settings, "unsafe", options->unsafe);
    const struct {
        const char *key;
        uint64_t value;
    } limits[] = {
        {"budget_ms", options->budget_ms},
        {"evaluations", options->max_evaluations},
        {"step_timeout_ms", cli->options.step_timeout_ms},
        {"memory_mb", cli->options.memory_mb},
    };
    for (size_t i = 0; i < COUNT_OF(limits); i++) {
        if (limits[i].value) {
            cJSON_AddNumberToObject(settings, limits[i].key, (double)limits[i].value);
        }
    }
    if (options->opening_count) {
        cJSON_AddItemToObject(
            settings, "start",
            cJSON_CreateStringArray(options->openings, (int)options->opening_count));
    }
}

digest_t resume_key(const cJSON *result) {
    const char *program_id = result_text(result, "program_id");
    SCOPED_TEXT settings = cJSON_PrintUnformatted(cJSON_GetObjectItem(result, "settings"));
    SCOPED_TEXT both = program_id && settings ? text_format("%s%s", program_id, settings) : NULL;
    return both ? digest_of(slice_of(both)) : (digest_t){0};
}

static status_t replay(optfleet_env_t *env, const cJSON *result, err_t *err) {
    const cJSON *names = cJSON_GetObjectItem(result, "actions");
    optfleet_action_t *actions = memory_new((size_t)cJSON_GetArraySize(names), sizeof *actions);
    optfleet_request_t request = {.size = sizeof request, .actions = actions, .unlogged = true};
    for (const cJSON *name = names->child; name; name = name->next) {
        actions[request.action_count++].text = name->valuestring;
    }
    status_t status = optfleet_env_run(env, &request, &(const optfleet_result_t *){NULL}, err);
    free(actions);
    TRY(status);
    return slice_is(slice_of(result_text(result, "state_id")), optfleet_env_state(env).text)
               ? OPTFLEET_OK
               : err_set(err, OPTFLEET_FAILED, "the actions lead to another state");
}

status_t resume_save(const cJSON *result, optfleet_program_t *program, const char *path,
                     err_t *err) {
    optfleet_env_options_t options = {.size = sizeof options, .reward = "IrInstructionCount"};
    optfleet_env_t *env = NULL;
    TRY(optfleet_env_new(program->fleet, &options, &env, err));
    status_t status = optfleet_env_reset(env, program, NULL, err);
    status = status == OPTFLEET_OK ? replay(env, result, err) : status;
    status = status == OPTFLEET_OK ? cli_save(env, path, err) : status;
    optfleet_env_destroy(&env);
    return status;
}
