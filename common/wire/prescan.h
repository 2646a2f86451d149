// msgpack-c allocates from an array's declared length before it reads one element, so five bytes
// can ask for gigabytes. This walk allocates nothing, and runs first.
#ifndef COMMON_WIRE_PRESCAN_H
#define COMMON_WIRE_PRESCAN_H

#include "common/base/memory.h"

// Succeeds if the frame is exactly one MessagePack value, within the limits of depth and count.
status_t prescan_frame(slice_t frame, err_t *err);

#endif
