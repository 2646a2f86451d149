#include "cli/commands.h"
#include "cli/json.h"
#include "common/os/flags.h"

#include <stdio.h>

static void print_json(void) {
    cJSON *array = cJSON_CreateArray();
    for (size_t i = 0; i < optfleet_action_count(); i++) {
        cJSON *action = cJSON_CreateObject();
        cJSON_AddNumberToObject(action, "index", (double)i);
        cJSON_AddStringToObject(action, "flag", optfleet_action_flag(i));
        cJSON_AddStringToObject(action, "pipeline", optfleet_action_pipeline(i));
        cJSON_AddBoolToObject(action, "unsafe", optfleet_action_is_unsafe(i));
        cJSON_AddBoolToObject(action, "sound", optfleet_action_is_sound(i));
        cJSON_AddStringToObject(action, "note", optfleet_action_note(i));
        cJSON_AddItemToArray(array, action);
    }
    json_print(&array);
}

static void print_table(void) {
    for (size_t i = 0; i < optfleet_action_count(); i++) {
        const char *note = optfleet_action_note(i);
        const char *mark = optfleet_action_is_unsafe(i)  ? "unsafe: "
                           : optfleet_action_is_sound(i) ? ""
                                                         : "unproven: ";
        printf("%3zu  %-32s %s%s%s%s\n", i, optfleet_action_flag(i), optfleet_action_pipeline(i),
               *note ? "  # " : "", mark, note);
    }
}

int actions_command(int argc, char **argv) {
    bool json = false;
    const flag_t flags[] = {{"json", 0, FLAG_SWITCH, &json, .help = "print JSON"}, {0}};
    const usage_t usage = {
        .command = "optfleet actions",
        .about = "Lists the standard actions: index, CompilerGym flag, and the pipeline it runs.\n"
                 "Any LLVM pipeline string is an action too, and so are -O1 to -O3, -Os and -Oz.\n"
                 "An unsafe action can change what a program does. A search uses an unproven one\n"
                 "only on a program whose output it can check.",
        .groups = {flags},
    };
    int exit_status = EXIT_SUCCESS;
    if (flags_parse(&usage, argc, argv, NULL, &exit_status)) {
        (json ? print_json : print_table)();
    }
    return exit_status;
}
