// The address by which other hosts reach a broker. No packet is sent to find it.
#ifndef BROKER_ADVERTISE_H
#define BROKER_ADVERTISE_H

#include "common/wire/address.h"

// Fails unless `host` is a name or an address, with no port.
status_t advertise_check(const char *host, err_t *err);

// Gives a bound tcp endpoint `host`, if that is not null. Otherwise replaces a wildcard by the IPv4
// address of the default route's interface, or of the first that is not loopback.
void advertise(const char *bound, const char *host, char advertised[ENDPOINT_SIZE]);

#endif
