#include "client/net/calls.h"

// Each worker that dies may cost one more round, but a broker that never has enough is broken.
enum { MOST_NEEDS = 32 };

void calls_init(calls_t *calls) {
    *calls = (calls_t){.by_id = table_new(TABLE_UNLIMITED, NULL)};
}

void calls_release(calls_t *calls) {
    table_destroy(&calls->by_id);
    free(calls->cancelled.at);
}

void calls_add(calls_t *calls, call_t *call) {
    INVARIANT(!call_is_pending(call));
    call->item.id = ++calls->last_id;
    call->needs_met = 0;
    call->owner = calls;
    table_put(calls->by_id, TABLE_KEY(call->item.id), call, 0);
    list_append(&calls->unsent, &call->node);
}

static void refund(calls_t *calls, call_t *call) {
    calls->sent_bytes -= call->sent_bytes;
    call->sent_bytes = 0;
}

static void forget(calls_t *calls, call_t *call) {
    refund(calls, call);
    list_remove(&call->node);
    table_remove(calls->by_id, TABLE_KEY(call->item.id));
}

static void fail(call_t *call, const err_t *err) {
    calls_cancel(call);
    call->finish(call, &(result_t){.error = err->status, .message = slice_of(err->message)}, NULL);
}

void calls_cancel(call_t *call) {
    calls_t *calls = call->owner;
    if (!call_is_pending(call)) {
        return;
    }
    if (call->node.list == &calls->sent || call->needs_met > 0) {
        calls->cancelled.at = memory_grow(calls->cancelled.at, &calls->cancelled_capacity,
                                          calls->cancelled.count + 1, sizeof(uint64_t));
        calls->cancelled.at[calls->cancelled.count++] = call->item.id;
    }
    forget(calls, call);
}

// The broker's credit counts an item as it is once decoded. This is somewhat more than that adds.
static size_t decoded_bytes(const item_t *item) {
    enum { ITEM_BYTES = 1024, ELEMENT_BYTES = 64 };
    return ITEM_BYTES +
           ELEMENT_BYTES * (item->actions.count + item->observe.count + item->path.count +
                            item->sources.count + item->run.path.count + item->run.files.count);
}

static status_t encode_extended(call_t *call, batch_t *batch, size_t *decoded, err_t *err) {
    item_t item = call->item;
    SCOPED_ARENA arena = {0};
    TRY(call->extend(call, &item, &arena, err));
    batch_add_item(batch, &item);
    *decoded = decoded_bytes(&item);
    return OPTFLEET_OK;
}

static status_t encode(call_t *call, batch_t *batch, err_t *err) {
    size_t before = batch->encoded.size;
    size_t decoded = decoded_bytes(&call->item);
    if (call->need == NEED_NOTHING) {
        batch_add_item(batch, &call->item);
    } else {
        TRY(encode_extended(call, batch, &decoded, err));
    }
    if (batch->encoded.size > WIRE_MAX_FRAME_BYTES - MIB) {
        batch->encoded.size = before;
        batch->count--;
        return err_set(err, OPTFLEET_OVERLOADED,
                       "a request, with its program and earlier actions, is limited to %zu MiB",
                       WIRE_MAX_FRAME_BYTES / MIB - 1);
    }
    call->sent_bytes = batch->encoded.size - before + decoded;
    return OPTFLEET_OK;
}

bool calls_take(calls_t *calls, batch_t *batch) {
    // The margins cover the largest next item, and cancelled ones that the broker still counts.
    while (calls->unsent.first && !batch_is_full(batch) &&
           calls->sent.count < calls->credit_items / 2 &&
           calls->sent_bytes < calls->credit_bytes / 4) {
        call_t *call = LIST_OWNER(calls->unsent.first, call_t, node);
        err_t err;
        if (encode(call, batch, &err) == OPTFLEET_OK) {
            calls->sent_bytes += call->sent_bytes;
            list_append(&calls->sent, &call->node);
        } else {
            fail(call, &err);
        }
    }
    return batch->count > 0;
}

static void meet_need(calls_t *calls, call_t *call, need_t need) {
    if (++call->needs_met > MOST_NEEDS) {
        err_t err;
        err_format(&err, OPTFLEET_FAILED, "no worker could rebuild the state; see their messages");
        fail(call, &err);
        return;
    }
    // Each of the three brings those before it along.
    need = need == NEED_PATH || need == NEED_FILES ? need : NEED_SOURCES;
    call->need = need > call->need ? need : call->need;
    refund(calls, call);
    list_prepend(&calls->unsent, &call->node);
}

void calls_answer(calls_t *calls, packet_t *reply) {
    for (size_t i = 0; i < reply->message.results.count; i++) {
        const result_t *result = &reply->message.results.at[i];
        call_t *call = table_get(calls->by_id, TABLE_KEY(result->id));
        if (call && result->need != NEED_NOTHING) {
            meet_need(calls, call, result->need);
        } else if (call) {
            forget(calls, call);
            call->finish(call, result, reply);
        }
    }
}

void calls_restart(calls_t *calls, const message_t *welcome) {
    calls->credit_items = welcome->credit_items;
    calls->credit_bytes = welcome->credit_bytes;
    calls->cancelled.count = 0;
    while (calls->sent.last) {
        refund(calls, LIST_OWNER(calls->sent.last, call_t, node));
        list_prepend(&calls->unsent, calls->sent.last);
    }
}
