// The one decoder through which every peer reads the wire, and the parser of actions behind it.
// Whatever decodes must encode to a frame that decodes to the same again.
#include "common/wire/decode.h"

#include "common/env/pipeline.h"
#include "common/wire/encode.h"
#include "tests/fuzz/records.h"

#include <cjson/cJSON.h>

static bool recode(slice_t frame, buffer_t *encoded) {
    arena_t arena = {0};
    message_t message;
    err_t err;
    bool known = decode_message(frame, &arena, &message, &err) == OPTFLEET_OK &&
                 message.type != MESSAGE_UNKNOWN;
    if (known) {
        encode_message(encoded, &message);
        free(message.report ? cJSON_PrintUnformatted(message.report) : NULL);
    }
    for (size_t i = 0; known && i < message.items.count; i++) {
        for (size_t j = 0; j < message.items.at[i].actions.count; j++) {
            pipeline_check(message.items.at[i].actions.at[j], &err);
        }
    }
    cJSON_Delete(message.report);
    arena_release(&arena);
    return known;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    buffer_t once = {0};
    buffer_t twice = {0};
    if (recode((slice_t){(const char *)data, size}, &once)) {
        INVARIANT(recode(buffer_slice(&once), &twice));
        INVARIANT(slice_equal(buffer_slice(&once), buffer_slice(&twice)));
    }
    buffer_release(&once);
    buffer_release(&twice);
    return 0;
}
