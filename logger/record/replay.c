#include "logger/record/replay.h"

#include "client/observe/value.h"

static status_t extend(call_t *call, item_t *item, arena_t *arena, err_t *err) {
    question_t *question = LIST_OWNER(call, question_t, call);
    reader_t *reader = question->replay->reader;
    way_t way;
    TRY(way_read(reader, question->spot, arena, &way, err));
    way_shorten(&way);
    if (way.moves.count > WIRE_MAX_PATH) {
        return err_set(err, OPTFLEET_OVERLOADED, "a state is rebuilt from at most %d changes",
                       WIRE_MAX_PATH);
    }
    item->origin = way.start.state;
    item->path.count = way.moves.count;
    item->path.at = arena_new(arena, way.moves.count + 1, sizeof(hop_t));
    for (size_t i = 0; i < way.moves.count; i++) {
        item->path.at[i] = (hop_t){way.moves.at[i].pipeline, way.moves.at[i].state};
    }
    return call->need == NEED_SOURCES
               ? way_read_sources(reader, question->spot.program, arena, item, err)
               : OPTFLEET_OK;
}

static void finish(call_t *call, const result_t *result, packet_t *packet) {
    question_t *question = LIST_OWNER(call, question_t, call);
    if (value_check_result(&call->item, result, &question->failure) != OPTFLEET_OK) {
        return;
    }
    if (result->outcome != OPTFLEET_PASS) {
        err_format(&question->failure, OPTFLEET_FAILED, "%.*s", SLICE_ARGS(result->message));
        return;
    }
    question->packet = packet_retain(packet);
    question->result = result;
}

status_t replay_ask(replay_t *replay, question_t *question, err_t *err) {
    if (!replay->fleet) {
        TRY(replay->open(replay->context, &replay->fleet, err));
    }
    call_t *call = &question->call;
    question->replay = replay;
    call->item.state = question->spot.state;
    call->item.timeout_ms = replay->fleet->step_timeout_ms;
    call->item.memory_mb = replay->fleet->memory_mb;
    call->extend = extend;
    call->finish = finish;
    calls_add(&replay->fleet->shards[0].calls, call);
    return OPTFLEET_OK;
}

static bool is_answered(void *question) {
    return !call_is_pending(&((const question_t *)question)->call);
}

status_t replay_wait(question_t *question, err_t *err) {
    TRY(session_wait(question->replay->fleet, (wait_t){is_answered, question}, err));
    return reader_check(question->replay->reader, err);
}

status_t replay_answer(replay_t *replay, question_t *question, err_t *err) {
    TRY(replay_ask(replay, question, err));
    TRY(replay_wait(question, err));
    return question->result ? OPTFLEET_OK
                            : err_set(err, OPTFLEET_FAILED, "%s", question->failure.message);
}

void question_release(question_t *question) {
    calls_cancel(&question->call);
    packet_release(&question->packet);
    question->result = NULL;
}

status_t replay_baseline(replay_t *replay, uint64_t program, const digest_t *start,
                         int64_t *instructions, err_t *err) {
    slice_t pipeline = slice_of(BASELINE_PIPELINES[BASELINE_OZ]);
    question_t question = {.call.item.actions = {&pipeline, 1},
                           .spot = {.program = program, .state = *start}};
    status_t status = replay_answer(replay, &question, err);
    if (question.result) {
        *instructions = (int64_t)question.result->steps.at[0].instructions;
    }
    question_release(&question);
    return status;
}
