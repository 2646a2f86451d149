#include "common/base/random.h"
#include "common/wire/decode.h"
#include "common/wire/encode.h"
#include "tests/c/check.h"

#include <cjson/cJSON.h>
#include <math.h>

#define TEXT(literal) {literal, sizeof(literal) - 1}
#define BYTES(literal) ((slice_t)TEXT(literal))

static slice_t actions[] = {TEXT("gvn"), TEXT("function(sroa)")};
static blob_t sources[] = {{{{1}}, TEXT("a.bc"), TEXT("BC\0\xff")}, {{{2}}}};
static hop_t path[] = {{TEXT("dce"), {{3}}}};
static item_t items[] = {
    {UINT64_MAX,
     OP_LOAD,
     {{3}},
     {actions, 2},
     {actions, 1},
     100,
     200,
     {sources, 2},
     {{4}},
     {path, 1},
     {{{5}}, TEXT(""), TEXT("base")},
     true},
    {0},
};
static step_t steps[] = {{{{6}}, 70000}, {{{7}}, 0}};
static value_t values[] = {{VALUE_INTEGER, INT64_MIN},
                           {VALUE_TEXT, 0, TEXT("ir")},
                           {VALUE_BYTES, 0, TEXT("")},
                           {VALUE_NONE}};
static result_t results[] = {{1,
                              NEED_PATH,
                              OPTFLEET_FAILED,
                              TEXT("why"),
                              OPTFLEET_OPT_FAILED,
                              {{8}},
                              9,
                              {steps, 2},
                              {values, 4},
                              3,
                              {{9}}}};
static uint64_t ids[] = {0, 300, UINT64_MAX};
static episode_t episodes[] = {{1, TEXT("a.c"), {{1}}, 2, TEXT("IrInstructionCount"), 3, 4}};
static row_t rows[] = {
    {1,
     2,
     {{1}},
     TEXT("-gvn"),
     TEXT("gvn"),
     3,
     {{2}},
     4,
     -0.5,
     true,
     true,
     OPTFLEET_OPT_FAILED,
     TEXT("why")},
    {.reward = NAN},
};
static cJSON leaf = {.type = cJSON_Number, .valuedouble = 1.5, .string = "rate"};
static cJSON report = {.type = cJSON_Object, .child = &leaf};

// Has every field, of which each type takes its own.
static buffer_t sample(message_type_t type) {
    message_t message = {
        .type = type,
        .version = 1,
        .role = ROLE_WORKER,
        .name = TEXT("name"),
        .host = TEXT("host"),
        .pid = 2,
        .supervisor_pid = 3,
        .fingerprint = TEXT("LLVM"),
        .death = {CAUSE_TIME, 4, PHASE_PASS, 5, {{6}}, 7, TEXT("late")},
        .logging = true,
        .reuse = true,
        .workers = 8,
        .credit_items = 9,
        .credit_bytes = 10,
        .error = OPTFLEET_REFUSED,
        .message = TEXT("no"),
        .stage = 11,
        .limit_ms = 12,
        .items = {items, COUNT_OF(items)},
        .results = {results, COUNT_OF(results)},
        .ids = {ids, COUNT_OF(ids)},
        .blob = sources[0],
        .report = &report,
        .first = 13,
        .base = 14,
        .next = 15,
        .episodes = {episodes, COUNT_OF(episodes)},
        .rows = {rows, COUNT_OF(rows)},
    };
    buffer_t frame = {0};
    encode_message(&frame, &message);
    return frame;
}

// Decodes an exact copy, so that a sanitizer sees any read past the end, and encodes it again.
static status_t recode(slice_t frame, buffer_t *again, err_t *err) {
    char *copy = memcpy(memory_new(frame.size, 1), frame.data, frame.size);
    arena_t arena = {0};
    message_t message;
    status_t status = decode_message((slice_t){copy, frame.size}, &arena, &message, err);
    again->size = 0;
    if (status == OPTFLEET_OK) {
        encode_message(again, &message);
    }
    cJSON_Delete(message.report);
    arena_release(&arena);
    free(copy);
    return status;
}

static void check_refused(slice_t frame, const char *part) {
    buffer_t again = {0};
    err_t err;
    CHECK_EQUAL(recode(frame, &again, &err), OPTFLEET_BAD_MESSAGE);
    CHECK_CONTAINS(err.message, part);
    buffer_release(&again);
}

static void check_reads_as(slice_t frame, slice_t expected) {
    buffer_t again = {0};
    err_t err;
    CHECK_OK(recode(frame, &again, &err), err);
    CHECK(slice_equal(buffer_slice(&again), expected));
    buffer_release(&again);
}

static void every_type_survives_a_round_trip(void) {
    for (message_type_t type = MESSAGE_HELLO; type <= MESSAGE_UNKNOWN; type++) {
        buffer_t frame = sample(type);
        check_reads_as(buffer_slice(&frame), buffer_slice(&frame));
        buffer_release(&frame);
    }
}

static void decoded_fields_have_the_values_that_were_sent(void) {
    buffer_t frames[] = {sample(MESSAGE_REQUEST), sample(MESSAGE_REPLY), sample(MESSAGE_LOG)};
    message_t read[COUNT_OF(frames)];
    arena_t arena = {0};
    err_t err;
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        CHECK_OK(decode_message(buffer_slice(&frames[i]), &arena, &read[i], &err), err);
    }
    const item_t *item = &read[0].items.at[0];
    CHECK(item->id == UINT64_MAX && item->op == OP_LOAD && item->empty);
    CHECK(item->timeout_ms == 100 && item->memory_mb == 200 && item->origin.bytes[0] == 4);
    CHECK(slice_equal(item->sources.at[0].data, sources[0].data) && !item->sources.at[1].data.data);
    CHECK(slice_is(item->path.at[0].action, "dce") && slice_is(item->base.data, "base"));
    const result_t *result = &read[1].results.at[0];
    CHECK(result->need == NEED_PATH && result->steps.at[0].instructions == 70000);
    CHECK(result->values.at[0].integer == INT64_MIN && result->values.at[3].kind == VALUE_NONE);
    CHECK(read[2].rows.at[0].reward == -0.5 && isnan(read[2].rows.at[1].reward));
    for (size_t i = 0; i < COUNT_OF(frames); i++) {
        buffer_release(&frames[i]);
    }
    arena_release(&arena);
}

static void a_batch_encodes_as_the_whole_message_does(void) {
    batch_t batch = {0};
    buffer_t frame = {0};
    buffer_t whole = sample(MESSAGE_REQUEST);
    batch_add_item(&batch, &items[0]);
    batch_add_item(&batch, &items[1]);
    encode_batched(&frame, &(message_t){.type = MESSAGE_REQUEST}, &batch);
    CHECK(slice_equal(buffer_slice(&frame), buffer_slice(&whole)));
    buffer_release(&frame);
    buffer_release(&whole);
    buffer_release(&batch.encoded);
}

static void every_truncation_is_refused(void) {
    for (message_type_t type = MESSAGE_HELLO; type <= MESSAGE_UNKNOWN; type++) {
        buffer_t frame = sample(type);
        for (size_t size = 0; size < frame.size; size++) {
            check_refused((slice_t){frame.data, size}, "ends inside");
        }
        buffer_release(&frame);
    }
}

static void a_mutated_frame_is_refused_or_reads_as_a_sound_message(void) {
    random_t random = {1};
    size_t accepted = 0;
    const size_t rounds = 40000;
    for (size_t round = 0; round < rounds; round++) {
        buffer_t frame = sample((message_type_t)(MESSAGE_HELLO + round % MESSAGE_LOGGED));
        for (size_t changes = 1 + random_below(&random, 3); changes > 0; changes--) {
            frame.data[random_below(&random, frame.size)] = (char)random_next(&random);
        }
        buffer_t again = {0};
        err_t err;
        if (recode(buffer_slice(&frame), &again, &err) == OPTFLEET_OK) {
            accepted++;
            check_reads_as(buffer_slice(&again), buffer_slice(&again));
        } else {
            CHECK_EQUAL(err.status, OPTFLEET_BAD_MESSAGE);
        }
        buffer_release(&again);
        buffer_release(&frame);
    }
    CHECK(accepted > rounds / 20 && accepted < rounds - rounds / 20);
}

// Octal escapes: \20N starts a map of N pairs, \22N an array, and \24N a string of N bytes.
static void what_a_newer_peer_adds_is_ignored(void) {
    check_reads_as(BYTES("\203\243new\221\300\007\007\244type\243who"),
                   BYTES("\201\244type\243who"));
    check_reads_as(BYTES("\202\244type\243new\245items\007"), BYTES("\201\244type\247unknown"));
    check_reads_as(BYTES("\202\244type\245reply\247results\221\201\245steps\221\223\300\001\002"),
                   BYTES("\202\244type\245reply\247results\221\201\245steps\221\222\300\001"));
}

static void a_wrong_type_is_refused_by_its_key(void) {
    check_refused(BYTES("\220"), "must be a map");
    check_refused(BYTES("\200"), "needs a 'type'");
    check_refused(BYTES("\202\244type\244ping\245stage\377"), "'stage' must be a non-negative");
    check_refused(BYTES("\202\244type\246cancel\243ids\001"), "'ids' must be an array");
    check_refused(BYTES("\202\244type\245fetch\244blob\201\242id\304\001x"),
                  "'id' must be a binary of 20");
}

static void lengths_and_counts_are_limited(void) {
    static uint64_t many[WIRE_MAX_ITEMS + 1];
    static const char NAME[WIRE_MAX_NAME_BYTES + 1];
    for (size_t over = 0; over < 2; over++) {
        const message_t messages[] = {
            {.type = MESSAGE_CANCEL, .ids = {many, WIRE_MAX_ITEMS + over}},
            {.type = MESSAGE_HELLO, .name = {NAME, WIRE_MAX_NAME_BYTES + over}},
            {.type = MESSAGE_PING, .limit_ms = (1ULL << 40) + over},
        };
        for (size_t i = 0; i < COUNT_OF(messages); i++) {
            buffer_t frame = {0};
            encode_message(&frame, &messages[i]);
            if (over) {
                check_refused(buffer_slice(&frame), "is limited to");
            } else {
                check_reads_as(buffer_slice(&frame), buffer_slice(&frame));
            }
            buffer_release(&frame);
        }
    }
}

TEST_MAIN(TEST(every_type_survives_a_round_trip),
          TEST(decoded_fields_have_the_values_that_were_sent),
          TEST(a_batch_encodes_as_the_whole_message_does), TEST(every_truncation_is_refused),
          TEST(a_mutated_frame_is_refused_or_reads_as_a_sound_message),
          TEST(what_a_newer_peer_adds_is_ignored), TEST(a_wrong_type_is_refused_by_its_key),
          TEST(lengths_and_counts_are_limited))
