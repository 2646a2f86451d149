#include "logger/pace.h"
#include "tests/c/check.h"

static void note_rows(pace_t *pace, size_t count, int64_t now_ms) {
    message_t log = {.type = MESSAGE_LOG, .rows.count = count};
    CHECK(pace_note(pace, &log, now_ms, NULL) == OPTFLEET_OK);
}

static void a_group_ends_as_soon_as_nothing_is_waiting(void) {
    pace_t pace = {.batch_rows = 100};
    CHECK(!pace_end_group(&pace, true, 0));
    CHECK_EQUAL(pace_wait_ms(&pace, 0), PACE_IDLE_MS);
    note_rows(&pace, 1, 7);
    CHECK(!pace_end_group(&pace, false, 8));
    CHECK_EQUAL(pace_wait_ms(&pace, 8), 0);
    CHECK(pace_end_group(&pace, true, 8));
    CHECK(!pace_end_group(&pace, true, 8));
}

static void under_load_a_group_ends_by_size_or_by_age(void) {
    pace_t pace = {.batch_rows = 100};
    note_rows(&pace, 99, 0);
    CHECK(!pace_end_group(&pace, false, 0));
    note_rows(&pace, 1, 0);
    CHECK(pace_end_group(&pace, false, 0));
    note_rows(&pace, 1, 10);
    CHECK(!pace_end_group(&pace, false, 9 + PACE_GROUP_MS));
    CHECK(pace_end_group(&pace, false, 10 + PACE_GROUP_MS));
}

static void an_interval_counts_from_the_first_message(void) {
    pace_t pace = {.interval_ms = 1000, .batch_rows = 100};
    note_rows(&pace, 1, 0);
    CHECK_EQUAL(pace_wait_ms(&pace, 0), PACE_IDLE_MS);
    note_rows(&pace, 1, 990);
    CHECK_EQUAL(pace_wait_ms(&pace, 990), 10);
    CHECK(!pace_end_group(&pace, true, 999));
    CHECK(pace_end_group(&pace, true, 1000));
}

static void a_taken_place_is_retried_for_ten_seconds_after_each_welcome(void) {
    pace_t pace = {0};
    err_t err;
    message_t taken = {
        .type = MESSAGE_REFUSED, .error = OPTFLEET_OVERLOADED, .message = slice_of("taken")};
    CHECK_OK(pace_note(&pace, &taken, 0, &err), err);
    CHECK_OK(pace_note(&pace, &(message_t){.type = MESSAGE_WELCOME}, 500, &err), err);
    CHECK_OK(pace_note(&pace, &taken, 60000, &err), err);
    CHECK_OK(pace_note(&pace, &taken, 69999, &err), err);
    CHECK(pace_note(&pace, &taken, 70000, &err) == OPTFLEET_REFUSED);
    CHECK_CONTAINS(err.message, "taken");
}

TEST_MAIN(TEST(a_group_ends_as_soon_as_nothing_is_waiting),
          TEST(under_load_a_group_ends_by_size_or_by_age),
          TEST(an_interval_counts_from_the_first_message),
          TEST(a_taken_place_is_retried_for_ten_seconds_after_each_welcome))
