// The logger's sink over a real SQLite file, with any `log` messages.
#include "common/os/file.h"
#include "common/wire/decode.h"
#include "logger/sink.h"
#include "tests/fuzz/records.h"

#include <cjson/cJSON.h>
#include <unistd.h>

static void check_answer(void *context, const message_t *logged) {
    (void)context;
    INVARIANT(logged->type == MESSAGE_LOGGED && logged->name.size <= WIRE_MAX_NAME_BYTES);
}

static void feed(sink_t *sink, slice_t input) {
    slice_t frame;
    for (uint8_t control = 0; record_next(&input, &control, &frame);) {
        arena_t arena = {0};
        message_t message;
        if (decode_message(frame, &arena, &message, NULL) == OPTFLEET_OK &&
            message.type == MESSAGE_LOG) {
            sink_add(sink, &message);
        }
        cJSON_Delete(message.report);
        arena_release(&arena);
        if (control & 1) {
            sink_commit(sink);
        }
    }
    sink_commit(sink);
}

// Each input gets a new file, so that a finding replays. Memory makes the syncs cheap.
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char folder[] = "/dev/shm/optfleet-fuzz-XXXXXX";
    INVARIANT(mkdtemp(folder));
    char *path = text_format("%s/run.db", folder);
    database_t *database = NULL;
    sink_t *sink = NULL;
    INVARIANT(database_open(&(database_options_t){.path = path}, &database, NULL) == OPTFLEET_OK);
    INVARIANT(sink_new(database, (sink_outlet_t){check_answer}, &sink, NULL) == OPTFLEET_OK);
    feed(sink, (slice_t){(const char *)data, size});
    sink_destroy(&sink);
    database_close(&database);
    file_remove_folder(folder);
    free(path);
    return 0;
}
