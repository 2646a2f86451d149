// The broker's core, with any frames from eight connections, closed connections and passing time.
// It must keep its invariants, leak nothing, and send only frames that decode.
#include "broker/core/broker.h"

#include "tests/fuzz/records.h"

#include <czmq.h>

enum { ROUTE_BITS = 7, DISCONNECT = 8, PAUSE_SHIFT = 4, TICK_MS = 200 };

static void send_envelopes(broker_t *broker, int64_t now_ms) {
    broker_tick(broker, now_ms);
    for (envelope_t *envelope = broker_next_envelope(broker); envelope;
         envelope = broker_next_envelope(broker)) {
        zframe_t *frame = zframe_new(envelope->frame.data, envelope->frame.size);
        packet_t *packet = packet_decode(&frame, NULL);
        INVARIANT(packet);
        packet_release(&packet);
        envelope_destroy(&envelope);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const int PAUSE_TICKS[16] = {[12] = 1, [13] = 2, [14] = 4, [15] = 26};
    size_t room = size % 4 == 0 ? size % 8 * 128 : MIB;
    broker_t *broker = broker_new(&(broker_options_t){
        .logging = true, .cache_bytes = room, .directory_bytes = room, .blob_bytes = room});
    slice_t input = {(const char *)data, size};
    slice_t bytes;
    int64_t now_ms = 0;
    for (uint8_t control = 0; record_next(&input, &control, &bytes);) {
        const char route = (char)('a' + (control & ROUTE_BITS));
        zframe_t *frame = zframe_new(bytes.data, bytes.size);
        broker_receive(broker, (slice_t){&route, 1}, &frame, ++now_ms);
        send_envelopes(broker, now_ms);
        if (control & DISCONNECT) {
            broker_undelivered(broker, (slice_t){&route, 1}, false);
        }
        for (int i = 0; i < PAUSE_TICKS[control >> PAUSE_SHIFT]; i++) {
            now_ms += TICK_MS;
            send_envelopes(broker, now_ms);
        }
    }
    broker_destroy(&broker);
    return 0;
}
