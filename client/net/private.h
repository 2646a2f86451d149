// A private fleet: `optfleet up` as a child process, on an ipc endpoint in a folder of its own.
// The child watches this process, so it ends and removes the folder however this one ends.
#ifndef CLIENT_NET_PRIVATE_H
#define CLIENT_NET_PRIVATE_H

#include "common/os/process.h"

#include <optfleet.h>

typedef struct private_fleet private_t;

// Returns once the broker, the workers and any logger have joined.
status_t private_start(const optfleet_options_t *options, private_t **fleet, err_t *err);
void private_stop(private_t **fleet);

const char *private_endpoint(const private_t *fleet);

// Fails, with its last words, if the fleet has ended.
status_t private_check(private_t *fleet, err_t *err);

#endif
