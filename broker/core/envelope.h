// A frame on its way out of the broker, and the count of the bytes that a peer has not read yet.
#ifndef BROKER_CORE_ENVELOPE_H
#define BROKER_CORE_ENVELOPE_H

#include "common/base/list.h"
#include "common/base/memory.h"

typedef struct unread_counter unread_counter_t;

// Counts as unread by its peer until it is destroyed, which any thread may do at any later time.
typedef struct {
    node_t node;
    slice_t route;
    buffer_t frame;
    unread_counter_t *unread_counter;
} envelope_t;

// Takes the frame. `counter` may be null.
envelope_t *envelope_new(slice_t route, buffer_t frame, unread_counter_t *counter);
void envelope_destroy(envelope_t **envelope);

// A released counter lives on until the last of its envelopes is destroyed.
unread_counter_t *unread_counter_new(void);
void unread_counter_release(unread_counter_t **counter);
size_t unread_counter_bytes(const unread_counter_t *counter);

#endif
