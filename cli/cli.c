#include "cli/cli.h"

#include "client/env/env.h"
#include "common/os/diag.h"
#include "common/os/file.h"
#include "common/os/signals.h"
#include "common/wire/link.h"

#include <signal.h>
#include <stdio.h>

static bool is_interrupted(void *opaque) {
    const client_t *client = opaque;
    return signals_stop_count() > client->stops_handled;
}

void client_init(client_t *client, const char *command) {
    optfleet_options_t *options = &client->options;
    const char *broker = getenv("OPTFLEET_BROKER");
    *client = (client_t){
        .command = command,
        .options = {.size = sizeof *options,
                    .endpoint = broker && *broker ? broker : NULL,
                    .interrupt = is_interrupted,
                    .interrupt_context = client},
        .cache_mb = UINT64_MAX,
        .outputs = {options},
        .fleet_flags =
            {
                {"connect", 0, FLAG_TEXT, &options->endpoint, "ENDPOINT",
                 .help =
                     "brokers or endpoint files (default: $OPTFLEET_BROKER, or a private fleet)"},
                {"workers", 0, FLAG_NUMBER, &options->workers, "N",
                 "private fleet: its size (default: all usable cores)", .least = 1, .most = 4096},
                LINK_KEYS_FLAG(&options->keys),
                {"log", 0, FLAG_TEXT, &options->log, "DB",
                 .help = "private fleet: store every step in this SQLite file"},
                {"cache-mb", 0, FLAG_NUMBER, &client->cache_mb, "N",
                 "private fleet: its cache (default: 512; 0: reuse no step)", .most = 1 << 24},
                {"cache-dir", 0, FLAG_TEXT, &options->cache_dir, "FOLDER",
                 .help = "private fleet: also keep results here, for later runs"},
                {"cache-dir-mb", 0, FLAG_NUMBER, &options->cache_dir_mb, "N",
                 "private fleet: limit on that folder (default: 4096)", .least = 1,
                 .most = 1 << 24},
                {"cpu", 0, FLAG_TEXT, &options->cpu, "NAME",
                 .help = "private fleet: optimise for this CPU (default: generic)"},
                {"step-timeout", 0, FLAG_DURATION, &options->step_timeout_ms, "TIME",
                 .help = "limit for each action"},
                {"memory-mb", 0, FLAG_NUMBER, &options->memory_mb, "N",
                 "limit on a worker's resident memory", .least = 1, .most = 1 << 24},
                {"patience", 0, FLAG_DURATION, &options->patience_ms, "TIME",
                 .help = "for a lost broker, worker or logger (default: 60s)"},
            },
        .source_flags =
            {
                {NULL, 'I', FLAG_WORDS, &client->cflags, "FOLDER", "look for headers here",
                 .prefix = "-I"},
                {NULL, 'D', FLAG_WORDS, &client->cflags, "NAME[=VALUE]", "define a macro",
                 .prefix = "-D"},
                {"cflag", 0, FLAG_WORDS, &client->cflags, "FLAG",
                 .help = "pass any other flag to clang, such as -std=c11"},
            },
    };
}

flag_t client_flag(const client_t *client, const char *name) {
    const flag_t *flag = client->fleet_flags;
    while (flag->target && strcmp(flag->name, name) != 0) {
        flag++;
    }
    INVARIANT(flag->target);
    return *flag;
}

status_t client_open(client_t *client, err_t *err) {
    signals_catch_stop();
    (void)signal(SIGPIPE, SIG_IGN); // a reader that leaves must not cost the end of the log
    client->options.no_cache = client->cache_mb == 0;
    client->options.cache_mb = client->cache_mb == UINT64_MAX ? 0 : client->cache_mb;
    return optfleet_open(&client->options, &client->fleet, err);
}

optfleet_source_options_t client_sources(client_t *client, char *const *paths, size_t count) {
    optfleet_input_t *inputs = memory_new(count, sizeof *inputs);
    for (size_t i = 0; i < count; i++) {
        inputs[i].path = paths[i];
    }
    return (optfleet_source_options_t){
        .size = sizeof(optfleet_source_options_t),
        .inputs = inputs,
        .input_count = count,
        .cflags = (const char *const *)client->cflags.words,
        .cflag_count = client->cflags.count,
        .llvm_major = optfleet_llvm_major(client->fleet),
        .interrupt = is_interrupted,
        .interrupt_context = client,
    };
}

status_t client_load(client_t *client, char *const *paths, size_t count,
                     optfleet_program_t **program, err_t *err) {
    optfleet_source_options_t options = client_sources(client, paths, count);
    optfleet_source_t *source = NULL;
    status_t status = outputs_compile(&client->outputs, options, &source, err);
    free((void *)options.inputs);
    TRY(status);
    *program = optfleet_program_new(client->fleet, source);
    optfleet_source_destroy(&source);
    if (optfleet_worker_count(client->fleet) == 0) {
        diag(client->command, "waiting for a worker to join %s", optfleet_endpoint(client->fleet));
    }
    TRY(optfleet_program_wait(*program, err));
    if (optfleet_program_notice(*program)) {
        diag(client->command, "%s: %s", optfleet_program_name(*program),
             optfleet_program_notice(*program));
    }
    return OPTFLEET_OK;
}

status_t client_save(optfleet_env_t *env, const char *path, err_t *err) {
    optfleet_value_t module;
    TRY(optfleet_env_observe(env, text_ends_with(path, ".ll") ? "Ir" : "Bitcode", &module, err));
    (void)fflush(stdout); // which `path` may be
    TRY(file_write(path, (slice_t){module.data, module.bytes}, err));
    outputs_sign(path, optfleet_program_name(env->program));
    return OPTFLEET_OK;
}

int client_complain(const client_t *client, status_t status, const err_t *err) {
    if (status == OPTFLEET_OK) {
        return EXIT_SUCCESS;
    }
    diag(client->command, "%s", err->message);
    return status == OPTFLEET_BAD_ARGUMENT || status == OPTFLEET_BAD_ACTION ? EXIT_MISUSE
                                                                            : EXIT_FAILURE;
}

int client_finish(client_t *client, int exit_status) {
    client->stops_handled = signals_stop_count();
    err_t err;
    if (optfleet_close(&client->fleet, &err) != OPTFLEET_OK) {
        diag(client->command, "the log is incomplete: %s", err.message);
        optfleet_abandon(&client->fleet);
        exit_status = EXIT_FAILURE;
    }
    outputs_release(&client->outputs);
    argv_release(&client->cflags);
    return exit_status;
}
