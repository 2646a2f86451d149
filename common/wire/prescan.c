#include "common/wire/prescan.h"

#include "common/wire/message.h"

// What follows a tag from 0xc0 to 0xdf.
typedef struct {
    uint8_t length_bytes; // of a big-endian length
    uint8_t fixed_bytes;
    uint8_t children; // values per unit of length; with 0, the length counts bytes
} layout_t;

static const layout_t LAYOUTS[32] = {
    {0, 0, 0}, {0, 0, 0}, {0, 0, 0}, {0, 0, 0},             // nil, reserved, false, true
    {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        // bin
    {1, 1, 0}, {2, 1, 0}, {4, 1, 0},                        // ext
    {0, 4, 0}, {0, 8, 0},                                   // float
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             // uint
    {0, 1, 0}, {0, 2, 0}, {0, 4, 0}, {0, 8, 0},             // int
    {0, 2, 0}, {0, 3, 0}, {0, 5, 0}, {0, 9, 0}, {0, 17, 0}, // fixext
    {1, 0, 0}, {2, 0, 0}, {4, 0, 0},                        // str
    {2, 0, 1}, {4, 0, 1},                                   // array
    {2, 0, 2}, {4, 0, 2},                                   // map
};

// Moves `at` past one value's own bytes, and says how many values it contains.
static bool skip_header(slice_t frame, uint64_t *at, uint64_t *children) {
    const uint8_t *bytes = (const uint8_t *)frame.data;
    if (*at >= frame.size) {
        return false;
    }
    uint8_t tag = bytes[(*at)++];
    *children = 0;
    if (tag >= 0x80 && tag < 0xa0) {
        *children = (uint64_t)(tag & 15) * (tag < 0x90 ? 2 : 1);
    } else if (tag >= 0xa0 && tag < 0xc0) {
        *at += tag & 31;
    } else if (tag >= 0xc0 && tag < 0xe0) {
        layout_t layout = LAYOUTS[tag - 0xc0];
        if (frame.size - *at < layout.length_bytes) {
            return false;
        }
        uint64_t length = 0;
        for (size_t i = 0; i < layout.length_bytes; i++) {
            length = length << 8 | bytes[(*at)++];
        }
        *children = length * layout.children;
        *at += layout.fixed_bytes + (layout.children ? 0 : length);
    }
    return *at <= frame.size;
}

status_t prescan_frame(slice_t frame, err_t *err) {
    uint64_t left[WIRE_MAX_DEPTH + 1] = {1}; // values still to come, at each depth
    size_t depth = 0;
    uint64_t at = 0;
    uint64_t total = 0;
    while (left[depth] > 0) {
        uint64_t children = 0;
        left[depth]--;
        if (!skip_header(frame, &at, &children)) {
            return err_set(err, OPTFLEET_BAD_MESSAGE, "the frame ends inside a MessagePack value");
        }
        total += children;
        if (total > WIRE_MAX_ELEMENTS || (children > 0 && depth == WIRE_MAX_DEPTH)) {
            return err_set(err, OPTFLEET_BAD_MESSAGE,
                           "a frame holds at most %d values, nested at most %d deep",
                           WIRE_MAX_ELEMENTS, WIRE_MAX_DEPTH);
        }
        if (children > 0) {
            left[++depth] = children;
        }
        while (depth > 0 && left[depth] == 0) {
            depth--;
        }
    }
    if (at != frame.size) {
        return err_set(err, OPTFLEET_BAD_MESSAGE, "the frame goes on after its MessagePack value");
    }
    return OPTFLEET_OK;
}
