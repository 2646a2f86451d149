#include "cli/commands.h"
#include "common/base/error.h"
#include "tests/soak/load.h"

int main(int argc, char **argv) {
    static const command_t COMMANDS[] = {
        {"stand-ins", stand_ins_command, "many workers that only wait"},
        {"train", train_command, "seeded random episodes"},
    };
    return commands_dispatch("fleet-load", "Puts a load on a fleet.", COMMANDS, COUNT_OF(COMMANDS),
                             argc, argv);
}
