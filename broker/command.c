#include "broker/command.h"

#include "broker/advertise.h"
#include "broker/disk/cache_process.h"
#include "broker/endpoint_file.h"
#include "broker/server.h"
#include "common/os/build_id.h"
#include "common/os/diag.h"
#include "common/os/flags.h"
#include "common/os/host.h"
#include "common/os/signals.h"

#include <stdio.h>
#include <unistd.h>

enum { DEFAULT_CACHE_MB = 512, DEFAULT_CACHE_DIR_MB = 4096, DIRECTORY_MB = 128, BLOBS_MB = 128 };

typedef struct {
    const char *bind;
    const char *keys;
    const char *endpoint_file;
    const char *advertise;
    const char *http;
    const char *log_format;
    const char *cache_dir;
    uint64_t cache_mb;
    uint64_t cache_dir_mb;
    uint64_t parent;
    bool logging;
    bool insecure;
    bool verbose;
    bool cache_process; // be the process of another broker's cache on disk
    bool cache_discard;
} settings_t;

typedef struct {
    broker_t *broker;
    auth_t *auth;
    server_t *server;
    http_t *http;
    disk_cache_t *disk;
    cJSON *stale;     // what was in the endpoint file
    cJSON *published; // to the endpoint file
} parts_t;

static void announce(const char *event, const char *text) {
    diag_event("broker", event, text);
}

static status_t open_parts(const settings_t *settings, parts_t *parts, err_t *err) {
    const char *key_file = keys_choose_file(settings->keys, settings->bind);
    server_prepare_process();
    if (settings->endpoint_file) {
        TRY(endpoint_file_inspect(settings->endpoint_file, &parts->stale, err));
    }
    if (key_file || (settings->endpoint_file && !settings->insecure)) {
        TRY(auth_open(key_file, &parts->auth, err));
    }
    TRY(server_open(settings->bind, settings->insecure, parts->auth, &parts->server, err));
    if (settings->cache_dir) {
        TRY(disk_cache_open(settings->cache_dir, settings->cache_dir_mb, parts->broker,
                            &parts->disk, err));
    }
    return settings->http ? http_open(settings->http, parts->broker, &parts->http, err)
                          : OPTFLEET_OK;
}

static status_t publish(const settings_t *settings, parts_t *parts, err_t *err) {
    char endpoint[ENDPOINT_SIZE];
    cJSON *json = parts->published = memory_check(cJSON_CreateObject());
    if (parts->http) {
        char url[ENDPOINT_SIZE];
        const char *bound = http_endpoint(parts->http);
        advertise(bound, strstr(bound, "/127.") ? NULL : settings->advertise, endpoint);
        text_print(url, sizeof url, "http%s", strchr(endpoint, ':'));
        cJSON_AddStringToObject(json, "http", url);
        announce("http", url);
    }
    advertise(server_endpoint(parts->server), settings->advertise, endpoint);
    cJSON_AddStringToObject(json, "endpoint", endpoint);
    if (parts->auth && keys_are_set(auth_guest(parts->auth))) {
        keys_to_json(auth_guest(parts->auth), json);
    }
    if (settings->endpoint_file) {
        TRY(endpoint_file_write(settings->endpoint_file, parts->stale, json, err));
    }
    printf("%s\n", endpoint);
    (void)fflush(stdout);
    return OPTFLEET_OK;
}

static uint64_t random_serial(void) {
    char digits[16];
    digest_random_hex(digits, 7);
    return strtoull(digits, NULL, 16);
}

static int serve(const settings_t *settings) {
    char host[HOST_NAME_SIZE];
    host_name(host);
    parts_t parts = {.broker = broker_new(&(broker_options_t){
                         .logging = settings->logging,
                         .cache_bytes = settings->cache_mb * MIB,
                         .directory_bytes = DIRECTORY_MB * MIB,
                         .blob_bytes = BLOBS_MB * MIB,
                         .disk_bytes = settings->cache_dir_mb * MIB,
                         .build = build_id_of_process(),
                         .first_serial = random_serial(),
                         .pid = (uint64_t)getpid(),
                         .host = host,
                         .announce = settings->verbose ? announce : NULL,
                         .warn = announce,
                     })};
    err_t err;
    bool started = open_parts(settings, &parts, &err) == OPTFLEET_OK &&
                   publish(settings, &parts, &err) == OPTFLEET_OK;
    if (started) {
        server_run(parts.server, parts.broker, parts.http, parts.disk);
        if (settings->endpoint_file) {
            endpoint_file_remove(settings->endpoint_file, parts.published);
        }
    } else {
        diag("broker", "%s", err.message);
    }
    cJSON_Delete(parts.stale);
    cJSON_Delete(parts.published);
    disk_cache_close(&parts.disk);
    http_close(&parts.http);
    server_close(&parts.server);
    auth_close(&parts.auth);
    broker_destroy(&parts.broker);
    return started                               ? EXIT_SUCCESS
           : err.status == OPTFLEET_BAD_ARGUMENT ? EXIT_MISUSE
                                                 : EXIT_FAILURE;
}

static status_t check(const settings_t *settings, err_t *err) {
    TRY(diag_set_format(settings->log_format, err));
    if (settings->cache_dir && settings->cache_mb == 0) {
        return err_set(
            err, OPTFLEET_BAD_ARGUMENT,
            "--cache-mb 0 reuses no step, and --cache-dir is for reusing them; leave one out");
    }
    if (settings->cache_dir_mb && !settings->cache_dir) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "--cache-dir-mb needs a folder; name one with --cache-dir");
    }
    if (settings->endpoint_file && !address_file(settings->endpoint_file)) {
        return err_set(
            err, OPTFLEET_BAD_ARGUMENT,
            "peers would take '%s' for an endpoint; give it a folder, or end it in .json",
            settings->endpoint_file);
    }
    return settings->advertise ? advertise_check(settings->advertise, err) : OPTFLEET_OK;
}

int broker_command(int argc, char **argv) {
    settings_t settings = {.bind = "tcp://127.0.0.1:7455", .cache_mb = DEFAULT_CACHE_MB};
    const flag_t flags[] = {
        {"bind", 0, FLAG_TEXT, &settings.bind, "ENDPOINT",
         .help = "default: tcp://127.0.0.1:7455; port 0 picks a free one"},
        {"logging", 0, FLAG_SWITCH, &settings.logging,
         .help = "have clients send every step to a logger"},
        {"cache-mb", 0, FLAG_NUMBER, &settings.cache_mb, "N",
         "for known results (default: 512; 0: no step is reused)", .most = 1 << 24},
        {"cache-dir", 0, FLAG_TEXT, &settings.cache_dir, "FOLDER",
         .help = "also keep results here, for later fleets"},
        {"cache-dir-mb", 0, FLAG_NUMBER, &settings.cache_dir_mb, "N",
         "limit on that folder (default: 4096)", .least = 1, .most = 1 << 24},
        {"cache-process", 0, FLAG_SWITCH, .target = &settings.cache_process},
        {"cache-discard", 0, FLAG_SWITCH, .target = &settings.cache_discard},
        {"keys", 0, FLAG_TEXT, &settings.keys, "FILE",
         .help = "broker.key from 'optfleet keygen' (default: $OPTFLEET_KEYS)"},
        {"endpoint-file", 0, FLAG_TEXT, &settings.endpoint_file, "FILE",
         .help = "write the endpoint here, with new keys unless --keys or --insecure"},
        {"advertise", 0, FLAG_TEXT, &settings.advertise, "HOST",
         .help = "the name by which peers reach this host (default: its address)"},
        {"insecure", 0, FLAG_SWITCH, &settings.insecure,
         .help = "allow an address that other hosts can reach, without keys"},
        {"http", 0, FLAG_TEXT, &settings.http, "HOST:PORT",
         .help = "serve /health, /ready and /metrics"},
        {"verbose", 0, FLAG_SWITCH, &settings.verbose,
         .help = "a line for each arrival, departure, refusal and failure"},
        DIAG_FLAG(&settings.log_format),
        {"parent", 0, FLAG_NUMBER, &settings.parent, .most = INT32_MAX},
        {0},
    };
    const usage_t usage = {
        .command = "optfleet broker",
        .about = "Spreads clients' requests over workers, and answers known ones from its cache.\n"
                 "Prints its endpoint once it listens. Workers and a logger may join at any time.",
        .examples = "  optfleet broker --bind tcp://0.0.0.0:0 --endpoint-file job/fleet.json\n"
                    "  optfleet broker --bind tcp://10.0.0.5:7455 --keys keys/broker.key\n",
        .groups = {flags},
    };
    int exit_status = EXIT_SUCCESS;
    err_t err;
    if (!flags_parse(&usage, argc, argv, NULL, &exit_status)) {
        return exit_status;
    }
    if (check(&settings, &err) != OPTFLEET_OK) {
        return flags_misuse(&usage, "%s", err.message);
    }
    if (settings.endpoint_file) {
        settings.endpoint_file = address_file(settings.endpoint_file);
    }
    if (settings.cache_dir && !settings.cache_dir_mb) {
        settings.cache_dir_mb = DEFAULT_CACHE_DIR_MB;
    }
    if (settings.cache_dir && settings.cache_process) {
        cache_process_run(settings.cache_dir, settings.cache_dir_mb * MIB, settings.cache_discard);
        return EXIT_SUCCESS;
    }
    signals_become_daemon((pid_t)settings.parent);
    return serve(&settings);
}
