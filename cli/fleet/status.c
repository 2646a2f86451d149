#include "cli/client.h"
#include "cli/commands.h"
#include "cli/json.h"

#include <stdio.h>

static const char *text_at(const cJSON *object, const char *key) {
    const char *text = cJSON_GetStringValue(cJSON_GetObjectItem(object, key));
    return text ? text : "unknown";
}

static double number_at(const cJSON *object, const char *key) {
    return cJSON_GetNumberValue(cJSON_GetObjectItem(object, key));
}

static void print_process(const char *role, const cJSON *process) {
    if (cJSON_IsObject(process)) {
        printf("%-8s pid %.0f on %s\n", role, number_at(process, "pid"), text_at(process, "host"));
    } else {
        printf("%-8s none\n", role);
    }
}

static void print_report(const cJSON *report) {
    const cJSON *workers = cJSON_GetObjectItem(report, "workers");
    const cJSON *cache = cJSON_GetObjectItem(report, "cache");
    printf("%-8s %s\n", "fleet", text_at(report, "fingerprint"));
    print_process("broker", cJSON_GetObjectItem(report, "broker"));
    print_process("logger", cJSON_GetObjectItem(report, "logger"));
    const cJSON *worker = workers ? workers->child : NULL;
    do {
        print_process("worker", worker);
    } while (worker && (worker = worker->next));
    printf("%-8s %.0f hits, %.0f misses, %.1f MiB\n", "cache", number_at(cache, "hits"),
           number_at(cache, "misses"), number_at(cache, "bytes") / MIB);
}

static status_t run(client_t *client, bool json, err_t *err) {
    TRY(client_open(client, err));
    char *text = NULL;
    TRY(optfleet_report(client->fleet, &text, err));
    if (json) {
        puts(text);
    } else {
        cJSON *report = cJSON_Parse(text);
        print_report(report);
        cJSON_Delete(report);
    }
    free(text);
    return OPTFLEET_OK;
}

int status_command(int argc, char **argv) {
    client_t client;
    client_init(&client, "status");
    bool json = false;
    const flag_t flags[] = {
        {"json", 0, FLAG_SWITCH, &json, .help = "print JSON, which holds more"},
        client.fleet_flags[0],
        client.fleet_flags[1],
        {0},
    };
    const usage_t usage = {
        .command = "optfleet status",
        .about =
            "Shows a fleet's LLVM version, processes and cache. With no broker named, it shows\n"
            "those of a new private fleet, which tells whether this installation works.",
        .examples = "  optfleet status --connect tcp://127.0.0.1:7455\n",
        .groups = {flags},
    };
    int exit_status = EXIT_SUCCESS;
    err_t err;
    if (flags_parse(&usage, argc, argv, NULL, &exit_status)) {
        exit_status = client_complain(&client, run(&client, json, &err), &err);
    }
    return client_finish(&client, exit_status);
}
