#include "cli/bench/rig.h"

#include "cli/json.h"
#include "common/os/clock.h"

bool rig_blames_program(status_t status) {
    return status == OPTFLEET_BAD_PROGRAM || status == OPTFLEET_NOT_FOUND ||
           status == OPTFLEET_OVERLOADED || status == OPTFLEET_FAILED;
}

static status_t open_fleet(rig_t *rig, bool cached, err_t *err) {
    rig->cached = cached;
    rig->opened_ns = clock_read_ns(CLOCK_MONOTONIC);
    rig->client.cache_mb = cached ? UINT64_MAX : 0;
    return client_open(&rig->client, err);
}

static status_t open_env(rig_t *rig, err_t *err) {
    rig->program = optfleet_program_new(rig->client.fleet, rig->source);
    TRY(optfleet_env_new(rig->client.fleet, &rig->options, &rig->env, err));
    return optfleet_env_reset(rig->env, rig->program, NULL, err);
}

static void close_fleet(rig_t *rig) {
    optfleet_env_destroy(&rig->env);
    optfleet_program_destroy(&rig->program);
    optfleet_abandon(&rig->client.fleet);
}

status_t rig_with_fleet(rig_t *rig, bool cached, rig_task_t task, err_t *err) {
    status_t status = open_fleet(rig, cached, err);
    status = status == OPTFLEET_OK ? open_env(rig, err) : status;
    status = status == OPTFLEET_OK ? task(rig, err) : status;
    close_fleet(rig);
    return status;
}

status_t rig_take(rig_t *rig, char *path, err_t *err) {
    rig->sheet = sheet_new(path);
    TRY(open_fleet(rig, false, err));
    optfleet_source_options_t options = client_sources(&rig->client, &path, 1);
    status_t status = optfleet_source_new(&options, &rig->source, err);
    free((void *)options.inputs);
    status = status == OPTFLEET_OK ? open_env(rig, err) : status;
    if (status == OPTFLEET_OK) {
        cJSON_AddStringToObject(rig->sheet, "state_id", optfleet_env_state(rig->env).text);
        cJSON_AddNumberToObject(rig->sheet, "instructions",
                                (double)optfleet_env_instructions(rig->env));
        cJSON_AddNumberToObject(rig->sheet, "workers",
                                (double)optfleet_worker_count(rig->client.fleet));
    } else if (rig_blames_program(status)) {
        cJSON_AddItemToObject(rig->sheet, "skipped", json_of_slice(slice_of(err->message)));
        status = OPTFLEET_OK;
    }
    close_fleet(rig);
    return status;
}

void rig_drop(rig_t *rig) {
    optfleet_source_destroy(&rig->source);
    cJSON_Delete(rig->sheet);
    rig->sheet = NULL;
}
