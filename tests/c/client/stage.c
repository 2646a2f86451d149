#include "tests/c/client/stage.h"

#include "common/base/memory.h"

#include <cjson/cJSON.h>
#include <signal.h>

stage_t stage_open(optfleet_options_t options, const char *program) {
    CHECK(setenv("OPTFLEET_HOME", BUILD_FOLDER, 1) == 0);
    options.size = sizeof options;
    options.workers = options.workers ? options.workers : 2;
    stage_t stage = {0};
    err_t err;
    CHECK_OK(optfleet_open(&options, &stage.fleet, &err), err);
    CHECK_OK(optfleet_program_load(stage.fleet, program, &stage.program, &err), err);
    return stage;
}

void stage_close(stage_t *stage) {
    err_t err;
    optfleet_program_destroy(&stage->program);
    CHECK_OK(optfleet_close(&stage->fleet, &err), err);
}

optfleet_program_t *stage_program(const stage_t *stage, const char *text) {
    optfleet_source_options_t options = {sizeof options,
                                         &(optfleet_input_t){"text.ll", text, strlen(text)}, 1};
    optfleet_source_t *source = NULL;
    err_t err;
    CHECK_OK(optfleet_source_new(&options, &source, &err), err);
    optfleet_program_t *program = optfleet_program_new(stage->fleet, source);
    optfleet_source_destroy(&source);
    return program;
}

optfleet_program_t *stage_runaway(const stage_t *stage) {
    buffer_t text = {0};
    buffer_append_text(&text, "declare void @f0()\n");
    for (int level = 1; level <= 40; level++) {
        char line[128];
        text_print(line, sizeof line,
                   "define void @f%d() alwaysinline {\ncall void @f%d()\ncall void @f%d()\n"
                   "ret void\n}\n",
                   level, level - 1, level - 1);
        buffer_append_text(&text, line);
    }
    optfleet_program_t *program = stage_program(stage, text.data);
    buffer_release(&text);
    return program;
}

optfleet_env_t *stage_env(const stage_t *stage, optfleet_env_options_t options) {
    options.size = sizeof options;
    if (!options.reward) {
        options.observation = "Autophase";
        options.reward = "IrInstructionCountOz";
    }
    optfleet_env_t *env = NULL;
    err_t err;
    CHECK_OK(optfleet_env_new(stage->fleet, &options, &env, &err), err);
    CHECK_OK(optfleet_env_reset(env, stage->program, NULL, &err), err);
    return env;
}

status_t stage_send(optfleet_env_t *env, const char *actions, err_t *err) {
    char *words = text_copy(slice_of(actions));
    optfleet_action_t split[16];
    optfleet_request_t request = {sizeof request, split};
    char *rest = NULL;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        CHECK(request.action_count < COUNT_OF(split));
        split[request.action_count++] = (optfleet_action_t){.text = word};
    }
    status_t status = optfleet_env_send(env, &request, err);
    free(words);
    return status;
}

const optfleet_result_t *stage_take(optfleet_env_t *env, const char *actions) {
    const optfleet_result_t *result = NULL;
    err_t err;
    CHECK_OK(stage_send(env, actions, &err), err);
    CHECK_OK(optfleet_env_receive(env, &result, &err), err);
    return result;
}

void stage_kill_workers(const stage_t *stage) {
    char *text = NULL;
    err_t err;
    CHECK_OK(optfleet_report(stage->fleet, &text, &err), err);
    cJSON *report = cJSON_Parse(text);
    for (cJSON *at = cJSON_GetObjectItem(report, "workers")->child; at; at = at->next) {
        pid_t pid = (pid_t)cJSON_GetNumberValue(cJSON_GetObjectItem(at, "pid"));
        CHECK(pid > 1);
        kill(pid, SIGKILL);
    }
    cJSON_Delete(report);
    free(text);
}

bool same_state(const optfleet_env_t *a, const optfleet_env_t *b) {
    return strcmp(optfleet_env_state(a).text, optfleet_env_state(b).text) == 0;
}

bool same_result(const optfleet_result_t *a, const optfleet_result_t *b) {
    return a->outcome == b->outcome && a->reward == b->reward &&
           a->had_no_effect == b->had_no_effect &&
           slice_equal((slice_t){a->observation.data, a->observation.bytes},
                       (slice_t){b->observation.data, b->observation.bytes});
}
