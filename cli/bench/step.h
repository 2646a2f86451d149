#ifndef CLI_BENCH_STEP_H
#define CLI_BENCH_STEP_H

int bench_step_command(int argc, char **argv);

#endif
