#include "cli/bench/commands.h"
#include "cli/commands.h"
#include "common/base/error.h"

static const command_t COMMANDS[] = {
    {"run", bench_measure_command, "all of the next four"},
    {"init", bench_measure_command, "a fleet's start, up to the first reward"},
    {"reset", bench_measure_command, "reset and fork"},
    {"step", bench_measure_command, "steps: single, in sequence, and in many environments"},
    {"observations", bench_measure_command, "observations, right after a step"},
    {"floor", bench_floor_command, "the bare passes of given episodes"},
    {"info", bench_info_command, "summarise earlier runs"},
    {"compare", bench_compare_command, "compare two runs, and fail if a row is worse"},
};

int bench_command(int argc, char **argv) {
    return commands_dispatch("optfleet bench", "Measures speed. Run it while the host is idle.",
                             COMMANDS, COUNT_OF(COMMANDS), argc, argv);
}
