#include "common/wire/packet.h"

#include "common/wire/decode.h"

#include <cjson/cJSON.h>
#include <czmq.h>

packet_t *packet_decode(zframe_t **frame, err_t *err) {
    packet_t *packet = memory_new(1, sizeof *packet);
    packet->references = 1;
    packet->frame = *frame;
    *frame = NULL;
    packet->bytes = (slice_t){(const char *)zframe_data(packet->frame), zframe_size(packet->frame)};
    if (decode_message(packet->bytes, &packet->arena, &packet->message, err) != OPTFLEET_OK) {
        packet_release(&packet);
    }
    return packet;
}

packet_t *packet_retain(packet_t *packet) {
    packet->references++;
    return packet;
}

void packet_release(packet_t **packet) {
    packet_t *released = *packet;
    *packet = NULL;
    if (released && --released->references == 0) {
        cJSON_Delete(released->message.report);
        arena_release(&released->arena);
        zframe_destroy(&released->frame);
        free(released);
    }
}
