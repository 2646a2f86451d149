// A real logger process, and a socket in the broker's place from which to talk to it.
#ifndef TESTS_C_LOGGER_STAND_H
#define TESTS_C_LOGGER_STAND_H

#include "common/wire/packet.h"

#include <sys/types.h>

typedef struct {
    pid_t pid;
    int errors_fd;
    char errors[2048]; // its stderr, once it has ended
    void *context;
    void *socket;
    char route[256];
    size_t route_size;
    buffer_t frame;
} stand_t;

// Starts a logger on `db`, with the socket in `folder`. `flag` is one more argument, or null.
// This forks, so the caller must have no open stand or database.
void stand_start(stand_t *stand, const char *folder, const char *db, const char *flag);

// Waits for the logger's hello, and welcomes it.
void stand_welcome(stand_t *stand);

void stand_send(stand_t *stand, const message_t *message);

// Skips messages of other types. The caller releases the packet.
packet_t *stand_expect(stand_t *stand, message_type_t type);

// The `next` of the next answer, which must report no fault.
uint64_t stand_expect_next(stand_t *stand);

// Sends a signal, unless it is 0, waits for the end and closes the socket. Returns the wait status.
int stand_finish(stand_t *stand, int signal_number);

#endif
