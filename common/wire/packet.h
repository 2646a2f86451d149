// A received frame with its decoded message. Counted, so that whatever borrows from the message
// (a queued job, an observation) can keep it alive instead of copying from it.
#ifndef COMMON_WIRE_PACKET_H
#define COMMON_WIRE_PACKET_H

#include "common/wire/message.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): czmq's own tag, to keep its header out of here
typedef struct _zframe_t zframe_t;

typedef struct {
    message_t message;
    slice_t bytes;
    zframe_t *frame;
    arena_t arena;
    size_t references;
} packet_t;

// Takes the frame. Returns null, and fills `err`, if it is not a message.
packet_t *packet_decode(zframe_t **frame, err_t *err);

packet_t *packet_retain(packet_t *packet);
void packet_release(packet_t **packet);

#endif
