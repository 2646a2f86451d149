// `optfleet broker`.
#ifndef BROKER_COMMAND_H
#define BROKER_COMMAND_H

// Serves until a stop signal, and returns the exit status. argv[0] is "broker".
int broker_command(int argc, char **argv);

#endif
