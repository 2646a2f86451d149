// Messages to MessagePack.
#ifndef COMMON_WIRE_ENCODE_H
#define COMMON_WIRE_ENCODE_H

#include "common/wire/message.h"

// Appends one frame's bytes to `frame`.
void encode_message(buffer_t *frame, const message_t *message);

// Elements that are encoded as they come, so that their data need not outlive the call, and later
// sent as one message. All zeroes is an empty batch.
typedef struct {
    buffer_t encoded;
    size_t count;
} batch_t;

void batch_add_item(batch_t *batch, const item_t *item);
void batch_add_result(batch_t *batch, const result_t *result);
void batch_add_episode(batch_t *batch, const episode_t *episode);
void batch_add_row(batch_t *batch, const row_t *row);
void batch_add_note(batch_t *batch, const note_t *note);
void batch_add_listing(batch_t *batch, const listing_t *listing);
void batch_add_blob(batch_t *batch, const blob_t *blob);

// A batch that is sent once this holds stays within the limits of a frame.
bool batch_is_full(const batch_t *batch);

void batch_clear(batch_t *batch);

// As encode_message(), but with `batches` in place of the message's arrays, in the schema's order.
void encode_batched(buffer_t *frame, const message_t *message, const batch_t *batches);

#endif
