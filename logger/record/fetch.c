#include "logger/record/fetch.h"

#include "client/observe/value.h"

static status_t extend(call_t *call, item_t *item, arena_t *arena, err_t *err) {
    fetch_t *fetch = LIST_OWNER(call, fetch_t, call);
    reader_t *reader = fetch->fetcher->reader;
    action_path_t path;
    TRY(action_path_read(reader, fetch->ref, arena, &path, err));
    action_path_shorten(&path);
    if (path.moves.count > WIRE_MAX_PATH) {
        return err_set(err, OPTFLEET_OVERLOADED, "a state is rebuilt from at most %d changes",
                       WIRE_MAX_PATH);
    }
    item->origin = path.start.state;
    item->path.count = path.moves.count;
    item->path.at = arena_new(arena, path.moves.count + 1, sizeof(hop_t));
    for (size_t i = 0; i < path.moves.count; i++) {
        item->path.at[i] = (hop_t){path.moves.at[i].pipeline, path.moves.at[i].state};
    }
    return call->need == NEED_SOURCES
               ? action_path_read_sources(reader, fetch->ref.program, arena, item, err)
               : OPTFLEET_OK;
}

static void finish(call_t *call, const result_t *result, packet_t *packet) {
    fetch_t *fetch = LIST_OWNER(call, fetch_t, call);
    if (value_check_result(&call->item, result, &fetch->failure) != OPTFLEET_OK) {
        return;
    }
    if (result->outcome != OPTFLEET_PASS) {
        err_format(&fetch->failure, OPTFLEET_FAILED, "%.*s", SLICE_ARGS(result->message));
        return;
    }
    fetch->packet = packet_retain(packet);
    fetch->result = result;
}

status_t fetch_start(fetcher_t *fetcher, fetch_t *fetch, err_t *err) {
    if (!fetcher->fleet) {
        TRY(fetcher->open(fetcher->context, &fetcher->fleet, err));
    }
    call_t *call = &fetch->call;
    fetch->fetcher = fetcher;
    call->item.state = fetch->ref.state;
    call->item.timeout_ms = fetcher->fleet->step_timeout_ms;
    call->item.memory_mb = fetcher->fleet->memory_mb;
    call->extend = extend;
    call->finish = finish;
    calls_add(&fetcher->fleet->shards[0].calls, call);
    return OPTFLEET_OK;
}

static bool is_answered(void *fetch) {
    return !call_is_pending(&((const fetch_t *)fetch)->call);
}

status_t fetch_wait(fetch_t *fetch, err_t *err) {
    TRY(session_wait(fetch->fetcher->fleet, (wait_t){is_answered, fetch}, err));
    return reader_check(fetch->fetcher->reader, err);
}

status_t fetch_run(fetcher_t *fetcher, fetch_t *fetch, err_t *err) {
    TRY(fetch_start(fetcher, fetch, err));
    TRY(fetch_wait(fetch, err));
    return fetch->result ? OPTFLEET_OK
                         : err_set(err, OPTFLEET_FAILED, "%s", fetch->failure.message);
}

void fetch_release(fetch_t *fetch) {
    calls_cancel(&fetch->call);
    packet_release(&fetch->packet);
    fetch->result = NULL;
}

status_t fetch_baseline(fetcher_t *fetcher, uint64_t program, const digest_t *start,
                        int64_t *instructions, err_t *err) {
    slice_t pipeline = slice_of(BASELINE_PIPELINES[BASELINE_OZ]);
    fetch_t fetch = {.call.item.actions = {&pipeline, 1},
                     .ref = {.program = program, .state = *start}};
    status_t status = fetch_run(fetcher, &fetch, err);
    if (fetch.result) {
        *instructions = (int64_t)fetch.result->steps.at[0].instructions;
    }
    fetch_release(&fetch);
    return status;
}
