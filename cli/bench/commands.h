// The subcommands of `optfleet bench`.
#ifndef CLI_BENCH_COMMANDS_H
#define CLI_BENCH_COMMANDS_H

// For run, init, reset, step and observations, which it tells apart by argv[0].
int bench_measure_command(int argc, char **argv);
int bench_floor_command(int argc, char **argv);
int bench_info_command(int argc, char **argv);
int bench_compare_command(int argc, char **argv);

#endif
