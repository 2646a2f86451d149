// Who is in the fleet: the handshake, signs of life, and departures.
#ifndef BROKER_CORE_PEER_H
#define BROKER_CORE_PEER_H

#include "broker/core/state.h"

// Welcomes or refuses. Either way, any earlier session on that route is over.
void peer_greet(broker_t *broker, slice_t route, const message_t *hello);

void peer_ping(broker_t *broker, peer_t *peer, const message_t *ping);

// Frees the peer. A client's jobs are dropped, and a worker's run elsewhere.
void peer_forget(broker_t *broker, peer_t *peer);

// The peer's connection is gone. May free it.
void peer_disconnect(broker_t *broker, peer_t *peer);

// The peer's timers. May free it, and no other.
void peer_watch(broker_t *broker, peer_t *peer);

#endif
