#include "cli/commands.h"
#include "cli/json.h"
#include "common/os/diag.h"
#include "common/os/flags.h"
#include "common/os/signals.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_UNASKED = 1 << 24 };

typedef struct {
    bool json;
    bool all;
    argv_t from;
    uint64_t limit;
    uint64_t sample;
    uint64_t seed;
    optfleet_install_options_t options;
} settings_t;

typedef status_t (*verb_t)(const settings_t *settings, optfleet_dataset_t *dataset, err_t *err);

static cJSON *json_of_text(const char *text) {
    SCOPED_TEXT copy = text_copy(slice_of(text));
    text_make_utf8(copy);
    return text ? cJSON_CreateString(copy) : cJSON_CreateNull();
}

static cJSON *json_of_info(const optfleet_dataset_info_t *info) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddItemToObject(json, "name", json_of_text(info->name));
    cJSON_AddStringToObject(json, "kind", info->kind);
    cJSON_AddStringToObject(json, "description", info->description);
    cJSON_AddStringToObject(json, "license", info->license);
    cJSON_AddNumberToObject(json, "count", (double)info->count);
    cJSON_AddBoolToObject(json, "installed", info->installed);
    cJSON_AddItemToObject(json, "folder", json_of_text(info->folder));
    cJSON_AddBoolToObject(json, "borrowed", info->borrowed);
    cJSON_AddBoolToObject(json, "runnable", info->runnable);
    cJSON_AddBoolToObject(json, "deprecated", info->deprecated);
    return json;
}

static status_t describe(const settings_t *settings, optfleet_dataset_t *dataset, err_t *err) {
    if (optfleet_dataset_info(dataset)->installed) {
        TRY(optfleet_dataset_list(dataset, &settings->options, &(uint64_t){0}, err));
    }
    cJSON *json = json_of_info(optfleet_dataset_info(dataset));
    if (settings->json) {
        json_print(&json);
        return OPTFLEET_OK;
    }
    for (const cJSON *field = json->child; field; field = field->next) {
        if (cJSON_IsNumber(field)) {
            printf("%s: %.0f\n", field->string, field->valuedouble);
        } else if (cJSON_IsBool(field)) {
            printf("%s: %s\n", field->string, cJSON_IsTrue(field) ? "yes" : "no");
        } else if (cJSON_IsString(field)) {
            printf("%s: %s\n", field->string, field->valuestring);
        }
    }
    cJSON_Delete(json);
    return OPTFLEET_OK;
}

static status_t install(const settings_t *settings, optfleet_dataset_t *dataset, err_t *err) {
    TRY(optfleet_dataset_install(dataset, &settings->options, err));
    if (settings->json) {
        return describe(settings, dataset, err);
    }
    const optfleet_dataset_info_t *info = optfleet_dataset_info(dataset);
    printf("%s is ready%s%s\n", info->name, info->folder ? " in " : "",
           info->folder ? info->folder : "");
    return OPTFLEET_OK;
}

static status_t uninstall(const settings_t *settings, optfleet_dataset_t *dataset, err_t *err) {
    bool was_there = optfleet_dataset_info(dataset)->installed;
    TRY(optfleet_dataset_remove(dataset, &settings->options, err));
    if (settings->json) {
        return describe(settings, dataset, err);
    }
    printf("%s was %s\n", optfleet_dataset_info(dataset)->name,
           was_there ? "removed" : "not installed");
    return OPTFLEET_OK;
}

static status_t print_programs(const settings_t *settings, optfleet_dataset_t *dataset,
                               err_t *err) {
    uint64_t count = 0;
    TRY(optfleet_dataset_list(dataset, &settings->options, &count, err));
    const char *name = optfleet_dataset_info(dataset)->name;
    if (settings->sample > count) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT, "%s has only %" PRIu64 " programs to sample",
                       name, count);
    }
    if (count > MOST_UNASKED && !settings->sample && !settings->limit) {
        return err_set(err, OPTFLEET_BAD_ARGUMENT,
                       "%s has %" PRIu64 " programs; add --limit N or --sample N", name, count);
    }
    uint64_t shown = settings->sample ? settings->sample : count;
    shown = settings->limit && settings->limit < shown ? settings->limit : shown;
    cJSON *json = cJSON_CreateArray();
    for (uint64_t i = 0; i < shown; i++) {
        const char *program = optfleet_dataset_program(
            dataset, settings->sample ? optfleet_dataset_shuffle(count, settings->seed, i) : i);
        if (settings->json) {
            cJSON_AddItemToArray(json, json_of_text(program));
        } else {
            puts(program);
        }
    }
    if (settings->json) {
        json_print(&json);
    }
    cJSON_Delete(json);
    return OPTFLEET_OK;
}

static bool is_stopped(void *unused) {
    (void)unused;
    return signals_stop_count() > 0;
}

static int apply(settings_t *settings, const argv_t *names, verb_t verb) {
    signals_catch_stop();
    settings->options.size = sizeof settings->options;
    settings->options.from = (const char *const *)settings->from.words;
    settings->options.from_count = settings->from.count;
    settings->options.interrupt = is_stopped;
    status_t status = OPTFLEET_OK;
    err_t err;
    for (size_t i = 0; i < names->count && status == OPTFLEET_OK; i++) {
        optfleet_dataset_t *dataset = NULL;
        status = optfleet_dataset_open(names->words[i], &dataset, &err);
        status = status == OPTFLEET_OK ? verb(settings, dataset, &err) : status;
        optfleet_dataset_destroy(&dataset);
    }
    if (status == OPTFLEET_OK) {
        return EXIT_SUCCESS;
    }
    diag("datasets", "%s", err.message);
    return status == OPTFLEET_BAD_ARGUMENT ? EXIT_MISUSE : EXIT_FAILURE;
}

static int run(usage_t usage, settings_t *settings, verb_t verb, int argc, char **argv) {
    const flag_t flags[] = {
        {"json", 0, FLAG_SWITCH, &settings->json, .help = "print a line of JSON for each dataset"},
        {0},
    };
    usage.operands = "DATASET...";
    usage.groups[1] = flags;
    SCOPED_ARGV names = {0};
    int exit_status = EXIT_SUCCESS;
    if (flags_parse(&usage, argc, argv, &names, &exit_status)) {
        exit_status = names.count ? apply(settings, &names, verb)
                                  : flags_misuse(&usage, "name a dataset, such as builtin-v0");
    }
    argv_release(&settings->from);
    return exit_status;
}

static int describe_command(int argc, char **argv) {
    usage_t usage = {"optfleet datasets describe",
                     .about = "Describes datasets, and installs none. DATASET is a name, a folder "
                              "or a\ncompile_commands.json."};
    return run(usage, &(settings_t){0}, describe, argc, argv);
}

static int programs_command(int argc, char **argv) {
    settings_t settings = {0};
    const flag_t flags[] = {
        {"limit", 0, FLAG_NUMBER, &settings.limit, "N", "only the first N", 1, MOST_UNASKED},
        {"sample", 0, FLAG_NUMBER, &settings.sample, "N", "N different ones, at random", 1,
         MOST_UNASKED},
        {"seed", 0, FLAG_NUMBER, &settings.seed, "N", "of the sample (default: 0)"},
        {0},
    };
    usage_t usage = {
        "optfleet datasets programs",
        .about = "Prints the programs of a named dataset, a folder or a compile_commands.json.\n"
                 "A published dataset is downloaded first if need be.",
        .examples = "  optfleet search $(optfleet datasets programs csmith-v0 --sample 5)\n",
        .groups = {flags}};
    return run(usage, &settings, print_programs, argc, argv);
}

static int install_command(int argc, char **argv) {
    settings_t settings = {0};
    const flag_t flags[] = {
        {"from", 0, FLAG_WORDS, &settings.from, "PATH",
         .help = "use this archive, or folder of them, and no network; may be repeated"},
        {"mirror", 0, FLAG_TEXT, &settings.options.mirror, "URL",
         .help = "for CompilerGym's archives (default: $OPTFLEET_MIRROR)"},
        {"quiet", 'q', FLAG_SWITCH, &settings.options.quiet, .help = "show no progress"},
        {0},
    };
    usage_t usage = {
        "optfleet datasets install",
        .about =
            "Installs datasets in $OPTFLEET_DATA (default: ~/.local/share/optfleet/datasets).\n"
            "After an interrupt, run the same command again.",
        .examples =
            "  optfleet datasets install debian-v0 inst2vec\n"
            "  optfleet datasets install npb-v0 --from llvm_bitcodes-10.0.0-npb-v0.tar.bz2\n",
        .groups = {flags}};
    return run(usage, &settings, install, argc, argv);
}

static int remove_command(int argc, char **argv) {
    usage_t usage = {"optfleet datasets remove",
                     .about =
                         "Removes datasets that optfleet installed, and unfinished downloads."};
    return run(usage, &(settings_t){0}, uninstall, argc, argv);
}

static void print_row(const optfleet_dataset_info_t *info) {
    char count[24];
    text_print(count, sizeof count, info->count ? "%" PRIu64 : "-", info->count);
    printf("%-15s %10s  %-11s  %s%s\n", info->name, count,
           info->borrowed    ? "CompilerGym"
           : info->installed ? "yes"
                             : "no",
           info->deprecated ? "deprecated: " : "", info->description);
}

static void print_all(const settings_t *settings) {
    cJSON *json = cJSON_CreateArray();
    if (!settings->json) {
        printf("%-15s %10s  %-11s  %s\n", "name", "programs", "installed", "description");
    }
    for (size_t i = 0; optfleet_dataset_name(i); i++) {
        optfleet_dataset_t *dataset = NULL;
        INVARIANT(optfleet_dataset_open(optfleet_dataset_name(i), &dataset, NULL) == OPTFLEET_OK);
        const optfleet_dataset_info_t *info = optfleet_dataset_info(dataset);
        bool shown = settings->all || !info->deprecated || info->installed;
        if (shown && settings->json) {
            cJSON_AddItemToArray(json, json_of_info(info));
        } else if (shown) {
            print_row(info);
        }
        optfleet_dataset_destroy(&dataset);
    }
    if (settings->json) {
        json_print(&json);
    }
    cJSON_Delete(json);
}

static int list_command(int argc, char **argv) {
    settings_t settings = {0};
    const flag_t flags[] = {
        {"all", 0, FLAG_SWITCH, &settings.all, .help = "deprecated ones too"},
        {"json", 0, FLAG_SWITCH, &settings.json, .help = "print JSON"},
        {0},
    };
    const usage_t usage = {"optfleet datasets list",
                           .about = "Lists the datasets that have a name.", .groups = {flags}};
    int exit_status = EXIT_SUCCESS;
    if (flags_parse(&usage, argc, argv, NULL, &exit_status)) {
        print_all(&settings);
    }
    return exit_status;
}

int datasets_command(int argc, char **argv) {
    static const command_t COMMANDS[] = {
        {"list", list_command, "list the datasets (the default)"},
        {"describe", describe_command, "show a dataset's size, licence and folder"},
        {"programs", programs_command, "print a dataset's programs, or a seeded sample"},
        {"install", install_command, "download or build datasets"},
        {"remove", remove_command, "delete installed datasets"},
    };
    if (argc == 1 || (strncmp(argv[1], "--", 2) == 0 && strcmp(argv[1], "--help") != 0)) {
        return list_command(argc, argv);
    }
    return commands_dispatch("optfleet datasets",
                             "Lists, describes, installs and removes datasets.", COMMANDS,
                             COUNT_OF(COMMANDS), argc, argv);
}
