#include "worker/floor.h"

#include "common/os/clock.h"
#include "common/wire/decode.h"

#include <cjson/cJSON.h>

static status_t play(engine_t *engine, const item_t *item, arena_t *arena, int64_t *cpu_ns,
                     err_t *err) {
    const char **pipelines = arena_new(arena, item->actions.count, sizeof *pipelines);
    for (size_t i = 0; i < item->actions.count; i++) {
        pipelines[i] = arena_copy(arena, item->actions.at[i]).data;
    }
    context_t context;
    context_open(&context, false);
    LLVMModuleRef module = NULL;
    status_t status = context_read_bitcode(&context, item->base.data, &module, err);
    int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < item->actions.count && status == OPTFLEET_OK; i++) {
        status = engine_run(engine, module, pipelines[i], err);
    }
    *cpu_ns += clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    context_close(&context);
    return status;
}

status_t floor_measure(engine_t *engine, slice_t frame, int64_t *cpu_ns, err_t *err) {
    SCOPED_ARENA arena = {0};
    message_t message;
    status_t status = decode_message(frame, &arena, &message, err);
    *cpu_ns = 0;
    for (size_t i = 0; i < message.items.count && status == OPTFLEET_OK; i++) {
        status = play(engine, &message.items.at[i], &arena, cpu_ns, err);
    }
    cJSON_Delete(message.report);
    return status;
}
