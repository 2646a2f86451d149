// The items that a client has asked for and not yet had answered. No socket or clock is used here.
//
// Each stays until its result comes, and is sent again after a reconnect or when the broker needs
// more of it. The broker's credits decide how many are out at once; the rest wait here.
#ifndef CLIENT_NET_CALLS_H
#define CLIENT_NET_CALLS_H

#include "common/base/list.h"
#include "common/base/table.h"
#include "common/wire/encode.h"
#include "common/wire/packet.h"

typedef struct call call_t;

// Lives in its owner. All zeroes is a call that is not pending.
struct call {
    item_t item; // borrows from the owner until the call ends

    // Adds the path, and for NEED_SOURCES the sources too, to a copy of the item.
    status_t (*extend)(call_t *call, item_t *item, arena_t *arena, err_t *err);

    // Ends the call. `result` borrows from `packet`, or if that is null lasts only for this call.
    void (*finish)(call_t *call, const result_t *result, packet_t *packet);

    need_t need;
    struct calls *owner;
    node_t node;
    size_t sent_bytes;
    unsigned needs_met;
};

typedef struct calls {
    table_t *by_id;
    list_t unsent;
    list_t sent;
    size_t sent_bytes;
    uint64_t last_id;
    uint64_t credit_items;
    uint64_t credit_bytes;
    ARRAY_OF(uint64_t) cancelled; // and not yet told to the broker
    size_t cancelled_capacity;
} calls_t;

void calls_init(calls_t *calls);
void calls_release(calls_t *calls);

void calls_add(calls_t *calls, call_t *call);

// Does nothing to a call that is not pending. Its `finish` is not called.
void calls_cancel(call_t *call);

// Adds unsent items to `batch` until it is full or the credit is used. Returns whether it has any.
bool calls_take(calls_t *calls, batch_t *batch);

void calls_answer(calls_t *calls, packet_t *reply);

// After a welcome: the broker knows of nothing.
void calls_restart(calls_t *calls, const message_t *welcome);

static inline bool call_is_pending(const call_t *call) {
    return call->node.list != NULL;
}

#endif
