// `optfleet logger`: the process that stores a fleet's transitions.
#ifndef LOGGER_COMMAND_H
#define LOGGER_COMMAND_H

// argv[0] is "logger". Runs until a stop signal or a refusal, and returns the exit status.
int logger_command(int argc, char **argv);

#endif
