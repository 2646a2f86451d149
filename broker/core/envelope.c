#include "broker/core/envelope.h"

#include <stdatomic.h>

// One more than the unread bytes until it is released, so that the last to leave can free it.
struct unread_counter {
    _Atomic size_t bytes;
};

static void discharge(unread_counter_t *counter, size_t bytes) {
    if (counter && atomic_fetch_sub(&counter->bytes, bytes) == bytes) {
        free(counter);
    }
}

unread_counter_t *unread_counter_new(void) {
    unread_counter_t *counter = memory_new(1, sizeof *counter);
    atomic_init(&counter->bytes, 1);
    return counter;
}

void unread_counter_release(unread_counter_t **counter) {
    discharge(*counter, 1);
    *counter = NULL;
}

size_t unread_counter_bytes(const unread_counter_t *counter) {
    return atomic_load(&counter->bytes) - 1;
}

static size_t envelope_bytes(const envelope_t *envelope) {
    return sizeof *envelope + envelope->frame.capacity;
}

envelope_t *envelope_new(slice_t route, buffer_t frame, unread_counter_t *counter) {
    envelope_t *envelope = memory_new(1, sizeof *envelope + route.size);
    envelope->route = (slice_t){memcpy(envelope + 1, route.data, route.size), route.size};
    envelope->frame = frame;
    envelope->unread_counter = counter;
    if (counter) {
        atomic_fetch_add(&counter->bytes, envelope_bytes(envelope));
    }
    return envelope;
}

void envelope_destroy(envelope_t **envelope) {
    if (*envelope) {
        discharge((*envelope)->unread_counter, envelope_bytes(*envelope));
        buffer_release(&(*envelope)->frame);
        free(*envelope);
        *envelope = NULL;
    }
}
