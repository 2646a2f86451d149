// The socket under a link. It follows an endpoint file to wherever the broker now is, and turns
// failed handshakes, which ZeroMQ tells only to a monitor, into errors.
#ifndef COMMON_WIRE_DIAL_H
#define COMMON_WIRE_DIAL_H

#include "common/wire/address.h"

#include <stdbool.h>
#include <stdint.h>

typedef struct dial dial_t;

status_t dial_open(const char *target, const char *key_file, dial_t **dial, err_t *err);
void dial_close(dial_t **dial, int linger_ms);

// Null while there is nowhere to connect to. Valid until the next dial_tend().
void *dial_socket(const dial_t *dial);

// To be called often while the broker is not heard. Returns whether the socket is another one now.
// Fills `refusal` if trying again cannot help.
bool dial_tend(dial_t *dial, int64_t now_ms, err_t *refusal);

// What is known to keep it from the broker, or "".
const char *dial_trouble(const dial_t *dial);

// Gives a socket the options with which a peer connects to `address`.
void dial_configure(void *socket, const address_t *address, bool with_keys);

#endif
