// MessagePack to messages. This is the boundary: every type, length and count is checked here.
#ifndef COMMON_WIRE_DECODE_H
#define COMMON_WIRE_DECODE_H

#include "common/wire/message.h"

// The message borrows from `frame` and `arena`. The caller frees its `report`, on failure too.
status_t decode_message(slice_t frame, arena_t *arena, message_t *message, err_t *err);

#endif
