// fleet-load: the two ends of a load on a broker, for the soaks and the end-to-end tests.
#ifndef TESTS_SOAK_LOAD_H
#define TESTS_SOAK_LOAD_H

int stand_ins_command(int argc, char **argv);
int train_command(int argc, char **argv);

#endif
