#include "cli/cli.h"

#include "client/env/env.h"
#include "common/os/diag.h"
#include "common/os/file.h"
#include "common/os/signals.h"
#include "common/wire/link.h"

#include <signal.h>
#include <stdio.h>

static bool is_interrupted(void *opaque) {
    const cli_t *cli = opaque;
    return signals_stop_count() > cli->stops_handled;
}

void cli_init(cli_t *cli, const char *command) {
    optfleet_options_t *options = &cli->options;
    const char *broker = getenv("OPTFLEET_BROKER");
    *cli = (cli_t){
        .command = command,
        .options = {.size = sizeof *options,
                    .endpoint = broker && *broker ? broker : NULL,
                    .interrupt = is_interrupted,
                    .interrupt_context = cli},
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
                {"cache-mb", 0, FLAG_NUMBER, &cli->cache_mb, "N",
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
                {NULL, 'I', FLAG_WORDS, &cli->cflags, "FOLDER", "look for headers here",
                 .prefix = "-I"},
                {NULL, 'D', FLAG_WORDS, &cli->cflags, "NAME[=VALUE]", "define a macro",
                 .prefix = "-D"},
                {"cflag", 0, FLAG_WORDS, &cli->cflags, "FLAG",
                 .help = "pass any other flag to clang, such as -std=c11"},
            },
    };
}

flag_t cli_flag(const cli_t *cli, const char *name) {
    const flag_t *flag = cli->fleet_flags;
    while (flag->target && strcmp(flag->name, name) != 0) {
        flag++;
    }
    INVARIANT(flag->target);
    return *flag;
}

status_t cli_open(cli_t *cli, err_t *err) {
    signals_catch_stop();
    (void)signal(SIGPIPE, SIG_IGN); // a reader that leaves must not cost the end of the log
    cli->options.no_cache = cli->cache_mb == 0;
    cli->options.cache_mb = cli->cache_mb == UINT64_MAX ? 0 : cli->cache_mb;
    return optfleet_open(&cli->options, &cli->fleet, err);
}

optfleet_source_options_t cli_sources(cli_t *cli, char *const *paths, size_t count) {
    optfleet_input_t *inputs = memory_new(count, sizeof *inputs);
    for (size_t i = 0; i < count; i++) {
        inputs[i].path = paths[i];
    }
    return (optfleet_source_options_t){
        .size = sizeof(optfleet_source_options_t),
        .inputs = inputs,
        .input_count = count,
        .cflags = (const char *const *)cli->cflags.words,
        .cflag_count = cli->cflags.count,
        .llvm_major = optfleet_llvm_major(cli->fleet),
        .interrupt = is_interrupted,
        .interrupt_context = cli,
    };
}

status_t cli_load(cli_t *cli, char *const *paths, size_t count, optfleet_program_t **program,
                  err_t *err) {
    optfleet_source_options_t options = cli_sources(cli, paths, count);
    optfleet_source_t *source = NULL;
    status_t status = outputs_compile(&cli->outputs, options, &source, err);
    free((void *)options.inputs);
    TRY(status);
    *program = optfleet_program_new(cli->fleet, source);
    optfleet_source_destroy(&source);
    if (optfleet_worker_count(cli->fleet) == 0) {
        diag(cli->command, "waiting for a worker to join %s", optfleet_endpoint(cli->fleet));
    }
    TRY(optfleet_program_wait(*program, err));
    if (optfleet_program_notice(*program)) {
        diag(cli->command, "%s: %s", optfleet_program_name(*program),
             optfleet_program_notice(*program));
    }
    return OPTFLEET_OK;
}

status_t cli_save(optfleet_env_t *env, const char *path, err_t *err) {
    optfleet_value_t module;
    TRY(optfleet_env_observe(env, text_ends_with(path, ".ll") ? "Ir" : "Bitcode", &module, err));
    (void)fflush(stdout); // which `path` may be
    TRY(file_write(path, (slice_t){module.data, module.bytes}, err));
    outputs_sign(path, optfleet_program_name(env->program));
    return OPTFLEET_OK;
}

int cli_report_error(const cli_t *cli, status_t status, const err_t *err) {
    if (status == OPTFLEET_OK) {
        return EXIT_SUCCESS;
    }
    diag(cli->command, "%s", err->message);
    return status == OPTFLEET_BAD_ARGUMENT || status == OPTFLEET_BAD_ACTION ? EXIT_MISUSE
                                                                            : EXIT_FAILURE;
}

int cli_finish(cli_t *cli, int exit_status) {
    cli->stops_handled = signals_stop_count();
    err_t err;
    if (optfleet_close(&cli->fleet, &err) != OPTFLEET_OK) {
        diag(cli->command, "the log is incomplete: %s", err.message);
        optfleet_abandon(&cli->fleet);
        exit_status = EXIT_FAILURE;
    }
    outputs_release(&cli->outputs);
    argv_release(&cli->cflags);
    return exit_status;
}
