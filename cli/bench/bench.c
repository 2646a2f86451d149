#include "cli/bench/step.h"
#include "cli/commands.h"
#include "common/base/error.h"

static const command_t COMMANDS[] = {
    {"step", bench_step_command, "batched steps: uncached beside the bare passes, and cached"},
};

int bench_command(int argc, char **argv) {
    return commands_dispatch("optfleet bench", "Measures speed. Run it while the host is idle.",
                             COMMANDS, COUNT_OF(COMMANDS), argc, argv);
}
